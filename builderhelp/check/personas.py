"""Whom the probe acts as: two invented customers, and a few of the site's own."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from datetime import date, timedelta

from msgspec import Struct

from builderhelp.access.reach import Link
from builderhelp.engine.catalog.snapshot import Snapshot
from builderhelp.store.records.directory import CustomerRecord

_REAL_CUSTOMERS = 4
_MAX_SWITCHED_ON = 6  # more, for the tools that exist for named customers alone
_PARCELS_EACH = 2
_MAX_JURISDICTIONS = 3


class Persona(Struct, frozen=True):
    id: str
    parcels: tuple[str, ...]  # those that the probe asks about


class Personas(Struct, frozen=True):
    members: list[Persona]
    customers: list[CustomerRecord]  # all of the site's, and the invented two
    holders: dict[str, list[str]]  # of each parcel, past and present
    real_count: int

    @property
    def parcels(self) -> list[str]:
        return list(dict.fromkeys(parcel for member in self.members for parcel in member.parcels))


def choose_personas(snapshot: Snapshot, real: Sequence[CustomerRecord], today: date) -> Personas:
    invented = _invented(sorted(snapshot.jurisdictions)[:_MAX_JURISDICTIONS] or ["probe"], today)
    holders = defaultdict(list)
    for customer in (*invented, *real):
        for link in customer.links:
            if link.has_begun(today):
                holders[link.parcel].append(customer.id)

    def member(customer: CustomerRecord, most: int | None) -> Persona:
        held = (link.parcel for link in customer.links if link.has_begun(today))
        return Persona(customer.id, tuple(sorted(held, key=lambda parcel: -len(holders[parcel]))[:most]))

    chosen = [member(customer, _PARCELS_EACH) for customer in _most_telling(snapshot, real, holders)]
    # Real ones at both ends, so that in either order the first call is one that a plugin has data for.
    members = [*chosen[:1], *(member(customer, None) for customer in invented), *chosen[1:]]
    return Personas(members, [*invented, *real], dict(holders), len(chosen))


def _invented(jurisdictions: Sequence[str], today: date) -> list[CustomerRecord]:
    """Each has a home of their own in each jurisdiction, and the first has sold another to the second."""
    first, second = (CustomerRecord(f"probe-customer-{n}", f"Probename Number{n}", []) for n in (1, 2))
    sale = today - timedelta(days=100)
    for place in jurisdictions:
        first.links += [Link(first.id, f"{place}:PROBE71"), Link(first.id, f"{place}:PROBE73", None, sale)]
        second.links += [Link(second.id, f"{place}:PROBE72"), Link(second.id, f"{place}:PROBE73", sale)]
    return [first, second]


def _most_telling(
    snapshot: Snapshot, real: Sequence[CustomerRecord], holders: dict[str, list[str]]
) -> list[CustomerRecord]:
    """Two who have held the same parcel, if any have; then others; and one for each restricted tool."""
    by_id = {customer.id: customer for customer in sorted(real, key=lambda customer: not customer.links)}
    pair: Collection[str] = next(
        (ids[:2] for ids in holders.values() if len(ids) > 1 and ids[0] in by_id), ()
    )
    chosen = list(dict.fromkeys([*pair, *by_id]))[:_REAL_CUSTOMERS]
    for named in sorted(map(sorted, snapshot.restrictions)):
        if set(named).isdisjoint(chosen) and len(chosen) < _REAL_CUSTOMERS + _MAX_SWITCHED_ON:
            chosen += [customer for customer in named if customer in by_id][:1]
    return [by_id[customer] for customer in chosen]
