"""The audit trail. Records are kept a batch to a row, which makes writing one nearly free.

A row's `names` tell a search whether its `records` are worth decoding. Their first line is empty, or is the
JSON of the calls that were not allowed, whose ids may be in any spelling. Then each name has a line.
"""

import asyncio
import math
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Sequence

import msgspec
from msgspec import Struct
from sqlalchemy import delete, func, select

from builderhelp.api import CallRecord
from builderhelp.store import tables
from builderhelp.store.backends.database import Database, Rows

ALLOWED = "allowed"
DENIED = "denied"
COMMAND, PAGE = OPERATORS_METHODS = "command", "dashboard"

_FEW_NAMES = 4  # the database looks for each in turn, so for more it is quicker to split the lines here
_BATCHES_A_READ = 32
_BATCHES_A_SCAN = 20_000  # looked at by one statement, however few of them match
_MOST_SIFTED = 2048  # batches whose names one statement returns, at most
_SIFTED_CHARACTERS = 2 << 20  # of names, that it should return
_TURN_SECONDS = 0.0005  # a worker has others to serve
_MOST_REFUSALS = 100  # listed in a batch's names: a flood of them must not be written twice
_MANY_REFUSALS = "[]"  # stands for more, which a search looks for among the records
_HAS_REFUSALS = "names LIKE '[%'"
_LIKE_ESCAPES = str.maketrans({"/": "//", "%": "/%", "_": "/_"})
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


def _lines(names: Iterable[str]) -> str:
    return "\n".join(["", *names, ""]).replace("\0", "")


def _refusals_line(records: Sequence[CallRecord]) -> str:
    refusals = [record for record in records if record.decision != ALLOWED]
    if len(refusals) > _MOST_REFUSALS:
        return _MANY_REFUSALS
    return msgspec.json.encode(refusals).decode() if refusals else ""


def batch_row(records: Sequence[CallRecord]) -> dict[str, object]:
    names = {record.subject for record in records}
    names.update(
        *[record.parcels for record in records], *[one.customers for one in records if one.customers]
    )
    # The person whom an operator acted on is named in the reason, where erasure must find them.
    names.update(*[one.reason.split() for one in records if one.method in OPERATORS_METHODS])
    moments = [record.at for record in records]
    return {
        "first_at": min(moments),
        "last_at": max(moments),
        "names": _refusals_line(records) + _lines(names),
        "records": msgspec.json.encode(records),
    }


async def append(database: Database, records: Sequence[CallRecord]) -> None:
    row = batch_row(records)
    sql, _ = database.prepare(f"INSERT INTO audit_batches ({', '.join(row)}) VALUES (:{', :'.join(row)})")
    await database.write_quickly((sql, [tuple(row.values())]))


class _Sieve:
    """Rules out batches by their names: roughly in the database, and then more finely here."""

    def __init__(self, database: Database, query: AuditQuery, most: int) -> None:
        self._database, self._query = database, query
        self._patterns: list[str] = []
        self._takes_allowed = query.decision in (None, ALLOWED)
        self._needed = [_lines([name]) for name in (query.subject, query.parcel) if name is not None]
        self._one_of: set[str] = set()
        conditions = ["id BETWEEN :bottom AND :top"]
        if not self._takes_allowed:
            conditions.append(_HAS_REFUSALS)
        if query.subject is not None:
            conditions.append(self._has(query.subject))
        if query.parcel is not None:
            conditions.append(f"({_HAS_REFUSALS} OR {self._has(query.parcel)})")
        if query.customer is not None:
            names = [query.customer, *query.customers_parcels]
            if len(names) <= _FEW_NAMES:
                conditions.append(f"({' OR '.join(map(self._has, names))})")
            else:
                self._one_of = set(_lines(names).split("\n")) - {""}
        where = " AND ".join(conditions)
        self._sql, _ = database.prepare(
            f"SELECT id, names FROM audit_batches WHERE {where} ORDER BY id DESC LIMIT {most}"
        )

    def _has(self, name: str) -> str:
        self._patterns.append(f"%{_lines([name]).translate(_LIKE_ESCAPES)}%")
        return f"names LIKE :name{len(self._patterns)} ESCAPE '/'"

    async def read(self, bottom: int, top: int) -> Rows:
        return await self._database.many(self._sql, bottom, top, *self._patterns)

    def passes(self, names: str) -> bool:
        if self._one_of and self._one_of.isdisjoint(names.split("\n")):
            return False
        if self._takes_allowed and all(line in names for line in self._needed):
            return True
        if not (refusals := names[: names.index("\n")]):
            return False
        return refusals == _MANY_REFUSALS or any(map(self._query.matches, _decode(refusals)))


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
    most_sifted: int = _MOST_SIFTED,
) -> Found:
    """Stops at `limit` records, or once `seconds` have passed."""
    table, deadline = tables.audit_batches, time.monotonic() + seconds
    async with database.reading() as connection:
        # "+ 0" has the index on time used, where the database would else walk every row in order of id.
        recent = select(func.min(table.c.id + 0)).where(table.c.last_at >= query.since)
        oldest = await connection.scalar(recent if query.since else select(func.min(table.c.id)))
        top = start.batch if start else await connection.scalar(select(func.max(table.c.id)))
    sieve, span = _Sieve(database, query, most_sifted), _BATCHES_A_READ
    records: list[CallRecord] = []
    while oldest is not None and top is not None and top >= oldest:
        bottom = max(oldest, top - span + 1)
        rows = await sieve.read(bottom, top)
        async for id, batch in _batches(database, await _sift(rows, sieve)):
            for index in reversed(range(len(batch[: start.index if start and id == start.batch else None]))):
                if query.matches(batch[index]):
                    if len(records) == limit:
                        return _found(records, Position(id, index + 1))
                    records.append(batch[index])
        if len(rows) == most_sifted:
            bottom = rows[-1][0]
        if bottom > oldest and time.monotonic() > deadline:
            return _found(records, Position(bottom))
        top, span = bottom - 1, _next_span(top - bottom + 1, rows)
    return _found(records, None)


def _next_span(span: int, rows: Rows) -> int:
    """They start small: most searches end early, and PostgreSQL may look at a whole span despite a limit."""
    fitting = span * _SIFTED_CHARACTERS // (1 + sum(len(names) for _, names in rows))
    return min(2 * span, fitting + 1, _BATCHES_A_SCAN)


async def _sift(rows: Rows, sieve: _Sieve) -> list[int]:
    ids, turn_ends = [], time.monotonic() + _TURN_SECONDS
    for id, names in rows:
        if sieve.passes(names):
            ids.append(id)
        if time.monotonic() > turn_ends:
            await asyncio.sleep(0)
            turn_ends = time.monotonic() + _TURN_SECONDS
    return ids


async def _batches(database: Database, ids: list[int]) -> AsyncIterator[tuple[int, list[CallRecord]]]:
    among = ", ".join(f":id{number}" for number in range(_BATCHES_A_READ))
    sql, _ = database.prepare(f"SELECT id, records FROM audit_batches WHERE id IN ({among}) ORDER BY id DESC")
    for first in range(0, len(ids), _BATCHES_A_READ):
        some = ids[first : first + _BATCHES_A_READ]
        for id, encoded in await database.many(sql, *some, *[None] * (_BATCHES_A_READ - len(some))):
            yield id, _decode(encoded)
            await asyncio.sleep(0)


def _found(records: list[CallRecord], rest: Position | None) -> Found:
    # Each worker writes its own batches, so their order is only roughly that of the calls.
    return Found(sorted(records, key=lambda record: record.at, reverse=True), rest)


async def forget_before(database: Database, moment: float) -> None:
    async with database.writing() as connection:
        await connection.execute(delete(tables.audit_batches).where(tables.audit_batches.c.last_at < moment))
