"""Builds and drops search indexes. Each is made from what the store holds, so it can be made again."""

import asyncio
import time
from array import array
from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any

import msgspec
from sqlalchemy import ColumnElement, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.engine.search.queries import NAMES
from builderhelp.engine.search.words import shelves_of, terms_of
from builderhelp.store import tables
from builderhelp.store.database import Database
from builderhelp.store.search_tables import CHUNK, SEGMENT, indexes, parcels, terms

_STEP = 500  # blocks between turns for other callers
_WRITE_ROWS = 5000
_MAX_SHELVED = 200_000  # words remembered as filed; past it some are filed twice
_STALE_SECONDS = 120  # by then no search reads it
_ABANDONED_SECONDS = 3600

# Each row's parcel, in order of id; and for each indexed field, each row's value.
Columns = tuple[Sequence[str], Sequence[Iterable[Any]]]


async def index_generation(database: Database, generation: int, fields: Collection[str]) -> None:
    """Indexes these fields of a generation's blocks, or with `NAMES` the names of linked customers."""
    if not fields:
        return
    names = sorted(fields)
    index = await _begin(database, generation, names)
    writer = _Writer(database, index, names)
    async for columns in _names(database) if generation == NAMES else _rows(database, generation, names):
        await writer.add(*columns)
        await asyncio.sleep(0)
    await writer.flush()
    async with database.writing() as connection:
        # If it was dropped meanwhile, it may lack what changed, and stays stale.
        unspoilt = update(indexes).where(indexes.c.id == index, indexes.c.state == "building")
        await connection.execute(unspoilt.values(state="ready"))


async def drop_index(connection: AsyncConnection, generation: int) -> None:
    """For the transaction that discards a generation, or changes what its index was made from."""
    await _take_turn(connection)
    standing = update(indexes).where(indexes.c.generation == generation, indexes.c.state != "stale")
    await connection.execute(standing.values(state="stale", state_since=time.time()))
    if generation != NAMES:
        kept = select(tables.blocks.c.key).where(tables.blocks.c.generation == generation).exists()
        await _erase(connection, (indexes.c.generation == generation) & ~kept)


async def _take_turn(connection: AsyncConnection) -> None:
    """So a build begins either before a change, and is dropped by it, or after it, and sees it."""
    await connection.execute(select(tables.site.c.id).with_for_update())


async def _erase(connection: AsyncConnection, which: ColumnElement[bool]) -> None:
    for index in (await connection.scalars(select(indexes.c.id).where(which))).all():
        for column in (terms.c.index_id, parcels.c.index_id, indexes.c.id):
            await connection.execute(delete(column.table).where(column == index))


async def _begin(database: Database, generation: int, fields: Sequence[str]) -> int:
    now, row = time.time(), indexes.c
    new = insert(indexes).values(
        generation=generation, fields=" ".join(fields), state="building", state_since=now
    )
    async with database.writing() as connection:
        await _take_turn(connection)
        await _erase(connection, (row.state == "stale") & (row.state_since < now - _STALE_SECONDS))
        abandoned = update(indexes).where(row.state == "building", row.state_since < now - _ABANDONED_SECONDS)
        await connection.execute(abandoned.values(state="stale", state_since=now))
        return int((await connection.execute(new.returning(row.id))).scalar_one())


async def _pages(database: Database, sql: str, start: tuple[Any, Any], *fixed: Any) -> AsyncIterator[Any]:
    """All rows of a statement whose first two columns are its order, a few at a time."""
    while rows := await database.read_few(f"{sql} ORDER BY 1, 2 LIMIT {_STEP}", *fixed, *start):
        yield rows
        start = rows[-1][0], rows[-1][1]


async def _rows(database: Database, generation: int, fields: Sequence[str]) -> AsyncIterator[Columns]:
    slots = {f"f{number}": field for number, field in enumerate(fields)}
    row = msgspec.defstruct("Row", [(slot, Any, None) for slot in slots], rename=slots, gc=False)
    # Fractions keep their digits, as they do when a caller reads them.
    decode = msgspec.json.Decoder(list[list[row]], float_hook=str).decode  # type: ignore[valid-type]
    sql = "SELECT key, position, body FROM blocks WHERE generation = :id AND (key, position) > (:key, :at)"
    async for blocks in _pages(database, sql, ("", 0), generation):
        keys, _, bodies = zip(*blocks, strict=True)
        decoded = decode(b"[%b]" % b",".join(bodies))
        rows = [row for block in decoded for row in block]
        of_rows = [key for key, block in zip(keys, decoded, strict=True) for _ in block]
        yield of_rows, [map(attrgetter(slot), rows) for slot in slots]


async def _names(database: Database) -> AsyncIterator[Columns]:
    sql = (
        "SELECT parcel, customer, name FROM links JOIN customers ON id = customer "
        "WHERE (parcel, customer) > (:parcel, :customer)"
    )
    async for links in _pages(database, sql, ("", "")):
        linked, _, names = zip(*links, strict=True)
        yield linked, [names]


class _Writer:
    """Holds one segment at a time, so memory does not grow with the source."""

    def __init__(self, database: Database, index: int, fields: Sequence[str]) -> None:
        self._database = database
        self._index = index
        self._segment = 0
        self._parcels: list[str] = []
        self._fields = fields
        self._numbers: list[defaultdict[str, array[int]]] = [defaultdict(partial(array, "H")) for _ in fields]
        self._shelved: set[tuple[str, str]] = set()

    async def add(self, of_rows: Sequence[str], columns: Sequence[Iterable[Any]]) -> None:
        seen = self._parcels
        fresh = [parcel for parcel in dict.fromkeys(of_rows) if not seen or parcel != seen[-1]]
        if len(seen) + len(fresh) > SEGMENT:
            cut = of_rows.index(fresh[SEGMENT - len(seen)])
            whole = list(map(list, columns))
            await self.add(of_rows[:cut], [values[:cut] for values in whole])
            await self.flush()
            await self.add(of_rows[cut:], [values[cut:] for values in whole])
            return
        number_of = {parcel: number for number, parcel in enumerate(seen[-1:] + fresh, max(len(seen) - 1, 0))}
        seen += fresh
        for field, numbers, values in zip(self._fields, self._numbers, columns, strict=True):
            last: tuple[str, Any] | None = None
            for pair in zip(of_rows, values, strict=True):
                if pair[1] is not None and pair != last:  # a parcel's many rows mostly repeat one address
                    last, number = pair, number_of[pair[0]]
                    for term in terms_of(field, pair[1]):
                        numbers[term].append(number)

    async def flush(self) -> None:
        rows: list[tuple[Any, ...]] = []
        for field, numbers in zip(self._fields, self._numbers, strict=True):
            shelves: defaultdict[str, list[str]] = defaultdict(list)
            for term in sorted(numbers):
                rows.append((self._index, term, field, self._segment, numbers[term].tobytes()))
                if (near := shelves_of(term)) and (field, term) not in self._shelved:
                    self._shelved.add((field, term))
                    for shelf in near:
                        shelves[shelf].append(term)
                if len(rows) == _WRITE_ROWS:
                    await self._write("search_terms VALUES (:a, :b, :c, :d, :e)", rows)
            rows += [
                (self._index, shelf, field, self._segment, " ".join(words).encode())
                for shelf, words in shelves.items()
            ]
            await self._write("search_terms VALUES (:a, :b, :c, :d, :e)", rows)
            numbers.clear()
        for start in range(0, len(self._parcels), CHUNK):
            ids = self._parcels[start : start + CHUNK]
            rows.append((self._index, (self._segment * SEGMENT + start) // CHUNK, ids[-1], "\n".join(ids)))
        await self._write("search_parcels VALUES (:a, :b, :c, :d)", rows)
        self._parcels.clear()
        self._segment += 1
        if len(self._shelved) > _MAX_SHELVED:
            self._shelved.clear()

    async def _write(self, target: str, rows: list[tuple[Any, ...]]) -> None:
        if rows:
            async with self._database.writing() as connection:
                await connection.exec_driver_sql(self._database.prepare(f"INSERT INTO {target}")[0], rows)
            rows.clear()
