"""Which tools, sections, resources and prompts exist for a caller."""

from enum import Enum

from msgspec import Struct

from builderhelp.access.reach import Reach


class Audience(Struct, frozen=True):
    """Who something is for."""

    scope: str | None
    only_for: frozenset[str] | None = None
    staff_only: bool = False


class Viewpoint(Struct, frozen=True):
    """All that a catalog depends on. Callers who share one share a catalog, so it names no caller."""

    role_scopes: frozenset[str]
    scopes: frozenset[str]
    labels: frozenset[str]
    reaches_all: bool
    switched_on: frozenset[frozenset[str]]  # the `only_for` sets that hold a customer of the caller's


class Availability(Enum):
    OFFERED = "the token and the role hold its scope"
    ROLE_LACKS_SCOPE = "the role does not hold its scope"
    STAFF_ONLY = "its rows are for roles that reach all customers"
    OTHER_CUSTOMERS = "it is switched on for other customers only"
    TOKEN_LACKS_SCOPE = "the role holds its scope, but the token does not"


def judge_offer(audience: Audience, viewpoint: Viewpoint) -> Availability:
    if audience.scope is not None and audience.scope not in viewpoint.role_scopes:
        return Availability.ROLE_LACKS_SCOPE
    if not viewpoint.reaches_all:
        if audience.staff_only:
            return Availability.STAFF_ONLY
        if audience.only_for is not None and audience.only_for not in viewpoint.switched_on:
            return Availability.OTHER_CUSTOMERS
    # Last, since this is the one refusal that admits that the thing exists.
    if audience.scope is not None and audience.scope not in viewpoint.scopes:
        return Availability.TOKEN_LACKS_SCOPE
    return Availability.OFFERED


def switched_on_for(audience: Audience, reach: Reach, customers: frozenset[str]) -> bool:
    """A lender with several customers has a tool only on the parcels of those it is switched on for."""
    return audience.only_for is None or reach.everything or not audience.only_for.isdisjoint(customers)
