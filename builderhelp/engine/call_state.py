"""The trace that the current call belongs to, for those who call out to back ends."""

import re
from contextvars import ContextVar

traceparent: ContextVar[str | None] = ContextVar("traceparent", default=None)

_TRACEPARENT = re.compile(r"00-(?!0{32})[0-9a-f]{32}-(?!0{16})[0-9a-f]{16}-[0-9a-f]{2}")


def join_trace(given: object) -> None:
    """A client's text goes on into headers, so anything but a W3C `traceparent` is dropped."""
    traceparent.set(given if isinstance(given, str) and _TRACEPARENT.fullmatch(given) else None)
