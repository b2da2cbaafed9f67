"""Builds and drops search indexes. Each is made from what the store holds, so it can be made again."""

import asyncio
import time
from collections.abc import AsyncIterator, Collection, Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.engine.search.indexing import Indexer, IndexRows
from builderhelp.engine.search.queries import NAMES
from builderhelp.store import tables
from builderhelp.store.backends.database import Database
from builderhelp.store.tables import indexes, parcels, terms

# The number goes up whenever terms are made another way, so that no search reads an index of other terms.
READY = "ready 2"

_STEP = 500  # blocks between turns for other callers
_STALE_SECONDS = 120  # by then no search reads it
_ABANDONED_SECONDS = 3600
_INSERTS = {
    "terms": "INSERT INTO search_terms VALUES (:a, :b, :c, :d, :e)",
    "parcels": "INSERT INTO search_parcels VALUES (:a, :b, :c, :d)",
}
_BLOCKS = "SELECT key, position, body FROM blocks WHERE generation = :id AND (key, position) > (:key, :at)"
_NAMES = (
    "SELECT parcel, customer, name FROM links JOIN customers ON id = customer "
    "WHERE (parcel, customer) > (:parcel, :customer)"
)


async def index_generation(database: Database, generation: int, fields: Collection[str]) -> None:
    """Indexes these fields of a generation's blocks, or with `NAMES` the names of linked customers."""
    if not fields:
        return
    indexer = await begin_index(database, generation, fields)
    if generation == NAMES:
        async for links in _pages(database, _NAMES, ("", "")):
            linked, _, names = zip(*links, strict=True)
            await write_index(database, indexer.add(linked, [names]))
    else:
        async for blocks in blocks_of(database, generation):
            keys, _, bodies = zip(*blocks, strict=True)
            await write_index(database, indexer.add_blocks(keys, b",".join(bodies)))
    await write_index(database, indexer.flush())
    await finish_index(database, indexer.index)


async def write_index(database: Database, made: Iterable[IndexRows]) -> None:
    for table, rows in made:
        if rows:
            await database.write_quickly((database.prepare(_INSERTS[table])[0], rows))


async def finish_index(database: Database, index: int) -> None:
    async with database.writing() as connection:
        # If it was dropped meanwhile, it may lack what changed, and stays stale.
        unspoilt = update(indexes).where(indexes.c.id == index, indexes.c.state == "building")
        await connection.execute(unspoilt.values(state=READY))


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


async def begin_index(database: Database, generation: int, fields: Collection[str]) -> Indexer:
    now, row, fields = time.time(), indexes.c, sorted(fields)
    new = insert(indexes).values(
        generation=generation, fields=" ".join(fields), state="building", state_since=now
    )
    async with database.writing() as connection:
        await _take_turn(connection)
        await _erase(connection, (row.state == "stale") & (row.state_since < now - _STALE_SECONDS))
        abandoned = update(indexes).where(row.state == "building", row.state_since < now - _ABANDONED_SECONDS)
        await connection.execute(abandoned.values(state="stale", state_since=now))
        outdated = row.state.not_in(("building", "stale", READY)) & (row.generation == generation)
        await connection.execute(update(indexes).where(outdated).values(state="stale", state_since=now))
        index = (await connection.execute(new.returning(row.id))).scalar_one()
    return Indexer(index, fields)


def blocks_of(database: Database, generation: int) -> AsyncIterator[Sequence[tuple[str, int, bytes]]]:
    """The key, position and body of each, a few at a time."""
    return _pages(database, _BLOCKS, ("", 0), generation)


async def _pages(database: Database, sql: str, start: tuple[Any, Any], *fixed: Any) -> AsyncIterator[Any]:
    """All rows of a statement whose first two columns are its order, a few at a time."""
    while rows := await database.read_few(f"{sql} ORDER BY 1, 2 LIMIT {_STEP}", *fixed, *start):
        yield rows
        start = rows[-1][0], rows[-1][1]
        await asyncio.sleep(0)
