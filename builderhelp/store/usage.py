"""The counters, summed as the weekly figures need them."""

from collections.abc import Collection
from datetime import date

from msgspec import Struct
from sqlalchemy import func, select

from builderhelp.store import tables
from builderhelp.store.database import Database

_columns = tables.counters.c
_SUM = func.sum(_columns["count"])


class DayTotal(Struct, frozen=True):
    day: date
    kind: str
    name: str
    count: int


class ClientTotal(Struct, frozen=True):
    client: str
    kind: str
    name: str
    count: int
    last_day: date


async def totals_by_day(
    database: Database, kinds: Collection[str], first: date, last: date
) -> list[DayTotal]:
    keys = _columns.day, _columns.kind, _columns.name
    query = select(*keys, _SUM).where(
        _columns.day >= str(first), _columns.day <= str(last), _columns.kind.in_(kinds)
    )
    async with database.reading() as connection:
        rows = await connection.execute(query.group_by(*keys))
    return [DayTotal(date.fromisoformat(day), kind, name, int(count)) for day, kind, name, count in rows]


async def totals_by_client(
    database: Database, kinds: Collection[str], first: date, last: date
) -> list[ClientTotal]:
    keys = _columns.client, _columns.kind, _columns.name
    query = select(*keys, _SUM, func.max(_columns.day)).where(
        _columns.day >= str(first), _columns.day <= str(last), _columns.kind.in_(kinds)
    )
    async with database.reading() as connection:
        rows = await connection.execute(query.group_by(*keys))
    return [
        ClientTotal(client, kind, name, int(count), date.fromisoformat(day))
        for client, kind, name, count, day in rows
    ]


async def first_counted_day(database: Database) -> date | None:
    async with database.reading() as connection:
        day = await connection.scalar(select(func.min(_columns.day)))
    return None if day is None else date.fromisoformat(day)
