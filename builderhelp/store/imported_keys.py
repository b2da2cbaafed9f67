"""Reads across imported rows, for an import's checks. Requests make none of these."""

from collections.abc import AsyncIterator, Collection, Sequence

from sqlalchemy import select, tuple_

from builderhelp.store import tables
from builderhelp.store.database import Database

_KEYS_A_STATEMENT = 5000
_BLOCKS_A_READ = 1000

_blocks = tables.blocks.c


async def held(
    database: Database, generations: Collection[int], keys: Sequence[str]
) -> list[tuple[int, str]]:
    """Each generation and key, among these, that has rows."""
    found: list[tuple[int, str]] = []
    if generations and keys:
        firsts = select(_blocks.generation, _blocks.key).filter_by(position=0)
        async with database.reading() as connection:
            for start in range(0, len(keys), _KEYS_A_STATEMENT):
                among = _blocks.key.in_(keys[start : start + _KEYS_A_STATEMENT])
                found += (
                    await connection.execute(firsts.where(_blocks.generation.in_(generations), among))
                ).all()
    return found


async def first_keys(database: Database, generation: int, limit: int) -> Sequence[str]:
    first = (
        select(_blocks.key).filter_by(generation=generation, position=0).order_by(_blocks.key).limit(limit)
    )
    async with database.reading() as connection:
        return (await connection.scalars(first)).all()


async def all_blocks(
    database: Database, generation: int
) -> AsyncIterator[list[tuple[str, str | None, bytes]]]:
    """The key, customer and body of every block, some at a time."""
    order = (_blocks.key, _blocks.position)
    every = select(*order, _blocks.customer, _blocks.body).filter_by(generation=generation).order_by(*order)
    after = ("", 0)
    while True:
        async with database.reading() as connection:
            rows = (await connection.execute(every.where(tuple_(*order) > after).limit(_BLOCKS_A_READ))).all()
        if not rows:
            return
        yield [(key, customer, body) for key, _, customer, body in rows]
        after = rows[-1].key, rows[-1].position
