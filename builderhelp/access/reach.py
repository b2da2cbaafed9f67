"""Which parcels and customers a caller reaches."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import date

from msgspec import Struct

from builderhelp.access.roles import Identity, Role


class Link(Struct, frozen=True):
    """A customer holds a parcel from `since` up to, but not on, `until`."""

    customer: str
    parcel: str
    since: date | None = None
    until: date | None = None
    ends_access: bool = False  # from `until` they do not reach it, even as a former owner

    def has_begun(self, today: date) -> bool:
        return self.since is None or self.since <= today

    def is_current(self, today: date) -> bool:
        return self.has_begun(today) and (self.until is None or today < self.until)

    def gives_reach(self, today: date) -> bool:
        return self.is_current(today) if self.ends_access else self.has_begun(today)


class Grant(Struct, frozen=True):
    """A person or client may act for one customer, or see one parcel."""

    subject: str
    customer: str | None = None
    parcel: str | None = None
    expires_at: float | None = None

    def is_live(self, now: float) -> bool:
        return self.expires_at is None or now < self.expires_at


class Standing(Struct, frozen=True, gc=False):
    """How a caller stands to one parcel."""

    current: bool  # False for a former owner
    customers: frozenset[str] = frozenset()  # the caller's customers who hold it, or held it
    predecessors: frozenset[str] = frozenset()  # those who held it before a current one of them


FULL_STANDING = Standing(current=True)


class Reach(Struct, frozen=True, gc=False):
    everything: bool
    customers: frozenset[str] = frozenset()
    parcels: Mapping[str, Standing] = {}
    valid_until: float = math.inf

    def standing(self, parcel: str) -> Standing | None:
        return FULL_STANDING if self.everything else self.parcels.get(parcel)

    def has_customer(self, customer: str | None) -> bool:
        return self.everything or customer in self.customers

    def has_record(self, parcel: str | None, customer: str | None) -> bool:
        """Whether a record about this parcel, this customer, or both, is within reach."""
        standing = FULL_STANDING if parcel is None else self.standing(parcel)
        if standing is None:
            return False
        return standing.current if customer is None else self.has_customer(customer)


def reaches_everything(role: Role, identity: Identity) -> bool:
    # A token that names customers is held to them, whatever its role.
    return role.reach == "all" and not identity.customers


def live_grants(role: Role, grants: Iterable[Grant], now: float) -> list[Grant]:
    return [grant for grant in grants if grant.is_live(now) and (grant.parcel is None or role.reach != "own")]


def customers_of(identity: Identity, grants: Iterable[Grant]) -> frozenset[str]:
    return identity.customers.union(grant.customer for grant in grants if grant.customer is not None)


def limited_reach(identity: Identity, grants: Sequence[Grant], links: Iterable[Link], today: date) -> Reach:
    """The reach of live `grants`. `links` holds every link of each of their customers' parcels."""
    customers = customers_of(identity, grants)
    granted = {grant.parcel for grant in grants if grant.parcel is not None}
    by_parcel: defaultdict[str, list[Link]] = defaultdict(list)
    for link in links:
        if link.has_begun(today):
            by_parcel[link.parcel].append(link)

    parcels = dict.fromkeys(granted, FULL_STANDING)
    # Most parcels have had one holder, and all of that holder's can share one standing.
    sole = {customer: Standing(True, frozenset({customer})) for customer in customers}
    for parcel, begun in by_parcel.items():
        if len(begun) == 1 and begun[0].customer in sole and begun[0].is_current(today):
            parcels[parcel] = sole[begun[0].customer]
            continue
        own = [link for link in begun if link.customer in customers and link.gives_reach(today)]
        held = [link for link in own if link.is_current(today)]
        if own:
            parcels[parcel] = Standing(
                current=bool(held) or parcel in granted,
                customers=frozenset(link.customer for link in own),
                predecessors=frozenset(
                    other.customer for other in begun if any(_precedes(other, link, today) for link in held)
                ),
            )
    expiries = [grant.expires_at for grant in grants if grant.expires_at is not None]
    return Reach(False, customers, parcels, min(expiries, default=math.inf))


def _precedes(other: Link, current: Link, today: date) -> bool:
    if other.is_current(today):  # a sale whose first link nobody ended; else they hold it together
        return (other.since or date.max) < (current.since or date.min)
    return (other.since or date.min) <= (current.since or date.max)


def heirs_of(customer: str, links: Sequence[Link]) -> list[str]:
    """Of those with `links` to one parcel, who come after this customer, or will."""
    own = next(link for link in links if link.customer == customer)
    later = (link for link in links if link is not own and link.until is None)
    return [link.customer for link in later if _precedes(own, link, date.max)]


def may_have_sold(link: Link, other: Link, today: date) -> bool:
    """Whether `link` looks like a seller's that nobody ended, and `other` like their buyer's."""
    if link.until is not None or (other.until or date.max) <= today:
        return False
    if link.since is None or other.since is None:  # either may be the buyer's, but the two do not agree
        return other.since is not None and other.until is None
    return link.since < other.since
