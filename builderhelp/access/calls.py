"""Which tools, sections, resources and prompts exist for a caller, and whether a call of one may go ahead."""

from collections.abc import Sequence
from enum import Enum

from msgspec import Struct

from builderhelp.access.reach import Standing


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


class Verdict(Enum):
    ALLOWED = "the token and the role hold its scope"
    ROLE_LACKS_SCOPE = "the role does not hold its scope"
    STAFF_ONLY = "its rows are for roles that reach all customers"
    OTHER_CUSTOMERS = "it is switched on for other customers only"
    TOKEN_LACKS_SCOPE = "the role holds its scope, but the token does not"
    OUT_OF_REACH = "that parcel or customer is out of reach"
    FORMER_OWNER = "it is for a parcel's current owner"
    SWITCHED_OFF = "it is not switched on for that customer"


def judge_offer(audience: Audience, viewpoint: Viewpoint) -> Verdict:
    """Whether something is in a caller's lists: the first step of `judge_call`."""
    if audience.scope is not None and audience.scope not in viewpoint.role_scopes:
        return Verdict.ROLE_LACKS_SCOPE
    if not viewpoint.reaches_all:
        if audience.staff_only:
            return Verdict.STAFF_ONLY
        if audience.only_for is not None and audience.only_for not in viewpoint.switched_on:
            return Verdict.OTHER_CUSTOMERS
    # Last, since this is the one refusal that admits that the thing exists.
    if audience.scope is not None and audience.scope not in viewpoint.scopes:
        return Verdict.TOKEN_LACKS_SCOPE
    return Verdict.ALLOWED


def judge_call(
    audience: Audience, viewpoint: Viewpoint, standing: Standing | None, *, former_owners: bool
) -> Verdict:
    """The first reason against a call on one parcel or customer, if there is any.

    The server, `policy explain` and policy cases all ask here. `former_owners` holds for a source, whose
    rows are then judged one by one, and for a function that declares it.
    """
    offer = judge_offer(audience, viewpoint)
    if offer is not Verdict.ALLOWED:
        return offer
    if standing is None:
        return Verdict.OUT_OF_REACH
    if not (standing.current or former_owners):
        return Verdict.FORMER_OWNER
    # A lender with several customers has it only on the parcels of those it is switched on for.
    if audience.only_for is None or viewpoint.reaches_all or audience.only_for & standing.customers:
        return Verdict.ALLOWED
    return Verdict.SWITCHED_OFF


def most_favourable(verdicts: Sequence[Verdict]) -> Verdict:
    """For a section, of whose sources one is enough."""
    best = (Verdict.ALLOWED, Verdict.TOKEN_LACKS_SCOPE)
    return next((verdict for verdict in best if verdict in verdicts), verdicts[0])
