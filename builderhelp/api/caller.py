"""Who is asking."""

from msgspec import Struct


class Caller(Struct, frozen=True, kw_only=True):
    """The person or program behind a request, with what its token and role allow together."""

    subject: str
    client_id: str
    role: str
    scopes: frozenset[str]
    customers: frozenset[str]  # empty for a caller that reaches all of them
    reaches_all: bool
    expires_at: float
