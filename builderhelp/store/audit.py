"""The audit trail. Records are kept a batch to a row, which makes writing one nearly free."""

import asyncio
import math
import time
from collections.abc import Callable, Collection, Sequence

import msgspec
from msgspec import Struct
from sqlalchemy import delete, func, insert, or_, select

from builderhelp.api.hooks import CallRecord
from builderhelp.store import tables
from builderhelp.store.database import Database

ALLOWED = "allowed"
DENIED = "denied"

_REFUSAL = "\t"  # among a batch's names if any call in it was not allowed
_MAX_NAMES = 200  # in one statement
_BATCHES_A_READ = 50
_BATCHES_A_SCAN = 20_000  # looked at by one statement, however few of them match
_decode = msgspec.json.Decoder(list[CallRecord]).decode


class AuditQuery(Struct, frozen=True, kw_only=True):
    parcel: str | None = None  # in its stored spelling
    # A refused call is recorded with the id as it was typed. This says whether such an id means `parcel`.
    means_parcel: Callable[[str], bool] | None = None
    customer: str | None = None
    customers_parcels: Collection[str] = ()  # a call on one of these is a call on `customer`
    subject: str | None = None
    decision: str | None = None
    since: float = 0.0

    def matches(self, record: CallRecord) -> bool:
        return (
            record.at >= self.since
            and self.subject in (None, record.subject)
            and self.decision in (None, record.decision)
            and (self.parcel is None or self._is_on_parcel(record))
            and (self.customer is None or self._is_on_customer(record))
        )

    def _is_on_parcel(self, record: CallRecord) -> bool:
        if self.parcel in record.parcels:
            return True
        means = self.means_parcel
        return record.decision != ALLOWED and means is not None and any(map(means, record.parcels))

    def _is_on_customer(self, record: CallRecord) -> bool:
        return self.customer in record.customers or any(p in self.customers_parcels for p in record.parcels)

    def names(self) -> list[list[str]]:
        """A batch can hold a match only if it has a name from each of these lists."""
        wanted = [[self.subject]] if self.subject is not None else []
        if self.parcel is not None:
            wanted.append([self.parcel, _REFUSAL])
        if self.customer is not None and len(self.customers_parcels) <= _MAX_NAMES:
            wanted.append([self.customer, *self.customers_parcels])
        if self.decision not in (None, ALLOWED):
            wanted.append([_REFUSAL])
        return wanted


def batch_row(records: Sequence[CallRecord]) -> dict[str, object]:
    names = set()
    for record in records:
        names.add(record.subject)
        names.update(record.parcels, record.customers)
        if record.decision != ALLOWED:
            names.add(_REFUSAL)
    moments = [record.at for record in records]
    return {
        "first_at": min(moments),
        "last_at": max(moments),
        "names": "\n".join(["", *names, ""]).replace("\0", ""),
        "records": msgspec.json.encode(records),
    }


async def append(database: Database, records: Sequence[CallRecord]) -> None:
    async with database.writing() as connection:
        await connection.execute(insert(tables.audit_batches), batch_row(records))


class Position(Struct, frozen=True):
    """A search that starts here reads what is older than this record."""

    batch: int
    index: int = 0


class Found(Struct, frozen=True):
    records: list[CallRecord]  # newest first
    rest: Position | None  # None once the whole trail has been searched


async def search(
    database: Database,
    query: AuditQuery,
    limit: float = math.inf,
    start: Position | None = None,
    seconds: float = math.inf,
) -> Found:
    """Stops at `limit` records, or once `seconds` have passed."""
    table, deadline = tables.audit_batches, time.monotonic() + seconds
    batches = select(table.c.id, table.c.records).order_by(table.c.id.desc()).limit(_BATCHES_A_READ)
    for names in query.names():
        holds = (table.c.names.contains(f"\n{name}\n", autoescape=True) for name in names)
        batches = batches.where(or_(*holds))
    async with database.reading() as connection:
        # "+ 0" has the index on time used, where the database would else walk every row in order of id.
        recent = select(func.min(table.c.id + 0)).where(table.c.last_at >= query.since)
        oldest = await connection.scalar(recent if query.since else select(func.min(table.c.id)))
        top = start.batch if start else await connection.scalar(select(func.max(table.c.id)))
    records: list[CallRecord] = []
    rest = None
    while oldest is not None and top is not None and top >= oldest and rest is None:
        bottom = max(oldest, top - _BATCHES_A_SCAN)
        async with database.reading() as connection:
            rows = (await connection.execute(batches.where(table.c.id.between(bottom, top)))).all()
        for id, encoded in rows:
            batch = _decode(encoded)[: start.index if start and id == start.batch else None]
            for index in reversed(range(len(batch))):
                if query.matches(batch[index]):
                    if len(records) == limit:
                        return _found(records, Position(id, index + 1))
                    records.append(batch[index])
            await asyncio.sleep(0)  # a worker has others to serve
        top = (rows[-1].id if len(rows) == _BATCHES_A_READ else bottom) - 1
        if top >= oldest and time.monotonic() > deadline:
            rest = Position(top + 1)
    return _found(records, rest)


def _found(records: list[CallRecord], rest: Position | None) -> Found:
    # Each worker writes its own batches, so their order is only roughly that of the calls.
    return Found(sorted(records, key=lambda record: record.at, reverse=True), rest)


async def forget_before(database: Database, moment: float) -> None:
    async with database.writing() as connection:
        await connection.execute(delete(tables.audit_batches).where(tables.audit_batches.c.last_at < moment))
