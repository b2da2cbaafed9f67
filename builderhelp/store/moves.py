"""What is keyed on a parcel id besides its rows, and moving it when the id changes."""

from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from msgspec import Struct
from sqlalchemy import (
    ColumnClause,
    ColumnElement,
    Table,
    Text,
    and_,
    column,
    delete,
    literal,
    select,
    table,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.engine.records import Change
from builderhelp.store import tables
from builderhelp.store.changes import announce
from builderhelp.store.database import Database
from builderhelp.store.plugin_tables import declared_tables

Kind = Literal["link", "grant", "alias", "suppression", "records"]


class _Place(Struct, frozen=True):
    table: Table
    parcel: str
    holder: str | None = None
    only: Mapping[str, str] = {}

    def row(self, holder: str, parcel: str) -> ColumnElement[bool]:
        values = {self.parcel: parcel, **self.only, **({self.holder: holder} if self.holder else {})}
        return and_(*(self.table.c[name] == value for name, value in values.items()))


_PLACES: dict[Kind, _Place] = {
    "link": _Place(tables.links, "parcel", "customer"),
    "grant": _Place(tables.grants, "target", "subject", {"kind": "parcel"}),
    "alias": _Place(tables.aliases, "parcel", "alias"),
    "suppression": _Place(tables.suppressed_parcels, "parcel"),
}


class Holding(Struct, frozen=True, order=True):
    parcel: str
    kind: Kind
    holder: str  # the customer, subject or alias; for a plugin's records, TABLE.COLUMN


class Move(Struct, frozen=True):
    kind: Kind
    holder: str
    old: str
    new: str
    keeps_old: bool = False
    was_there: bool = False  # the new id had the same already

    def reversed(self) -> "Move":
        return Move(self.kind, self.holder, self.new, self.old, self.was_there, self.keeps_old)


def _plugin_column(holder: str) -> ColumnClause[str]:
    name, _, parcel = holder.partition(".")
    return table(name, column(parcel, Text)).c[parcel]


async def read_holdings(connection: AsyncConnection) -> set[Holding]:
    found = set()
    plugins = await declared_tables(connection)
    for holder in (".".join(pair) for one in plugins for pair in one.parcel_columns.items()):
        parcels = await connection.scalars(select(_plugin_column(holder)).distinct())
        found |= {Holding(parcel, "records", holder) for parcel in parcels if parcel}
    for kind, place in _PLACES.items():
        names = place.table.c[place.holder] if place.holder else literal("")
        rows = select(place.table.c[place.parcel], names).filter_by(**place.only)
        found |= {Holding(parcel, kind, name) for parcel, name in await connection.execute(rows)}
    return found


def plan_moves(
    holdings: Collection[Holding], new_ids: Mapping[str, str], kept: Collection[str] = ()
) -> list[Move]:
    """Whatever is on an id in `kept` is copied, except a plugin's records, which stay."""
    staying = {one for one in holdings if one.parcel not in new_ids or one.parcel in kept}
    return [
        Move(
            one.kind,
            one.holder,
            one.parcel,
            new,
            one in staying,
            Holding(new, one.kind, one.holder) in staying,
        )
        for one in sorted(holdings)
        if (new := new_ids.get(one.parcel)) and not (one.kind == "records" and one in staying)
    ]


async def apply_moves(database: Database, connection: AsyncConnection, moves: Sequence[Move]) -> None:
    # All are lifted before any is put down, since one's new id may be another's old.
    lifted = []
    records = [move for move in moves if move.kind == "records" and not move.keeps_old]
    steps = [(one.holder, one.old, f" {one.new}") for one in records]
    for holder, old, new in steps + [(one.holder, f" {one.new}", one.new) for one in records]:
        parcel = _plugin_column(holder)
        await connection.execute(update(parcel.table).where(parcel == old).values({parcel.name: new}))  # type: ignore[arg-type]
    for move in (move for move in moves if move.kind != "records"):
        place = _PLACES[move.kind]
        at_old = place.row(move.holder, move.old)
        lifting = select(place.table) if move.keeps_old else delete(place.table).returning(*place.table.c)
        for row in (await connection.execute(lifting.where(at_old))).mappings().all():
            lifted.append((place.table, {**row, place.parcel: move.new}))
    for target, values in lifted:
        await connection.execute(database.insert(target).values(values).on_conflict_do_nothing())
    if moves:
        await announce(connection, Change("links"))
