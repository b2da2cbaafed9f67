"""Reads across imported rows, for an import's checks. Requests make none of these."""

from collections.abc import AsyncIterator, Collection, Sequence
from functools import cache

from sqlalchemy import func, select, tuple_

from builderhelp.store import tables
from builderhelp.store.backends.database import Database

_KEYS_A_STATEMENT = 512
_BLOCKS_A_READ = 1000

_blocks = tables.blocks.c


async def held(
    database: Database, generations: Collection[int], keys: Sequence[str]
) -> list[tuple[int, str]]:
    """Each generation and key, among these, that has rows."""
    if not generations:
        return []
    found: list[tuple[int, str]] = []
    keys = list(dict.fromkeys(keys))
    for start in range(0, len(keys), _KEYS_A_STATEMENT):
        some = keys[start : start + _KEYS_A_STATEMENT]
        size = 1 << (len(some) - 1).bit_length()  # few sizes, so that each statement is compiled once
        sql, _ = database.prepare(_firsts(len(generations), size))
        found += map(tuple, await database.few(sql, *generations, *some, *[None] * (size - len(some))))
    return found


@cache
def _firsts(generations: int, keys: int) -> str:
    """One seek for each pair. Given IN lists, PostgreSQL may read the whole table for each statement."""
    numbers = ", ".join(f"(CAST(:generation{n} AS INTEGER))" for n in range(generations))
    texts = ", ".join(f"(CAST(:key{n} AS TEXT))" for n in range(keys))
    return (
        f"SELECT g.column1, k.column1 FROM (VALUES {numbers}) AS g, (VALUES {texts}) AS k WHERE "
        "(SELECT 1 FROM blocks WHERE generation = g.column1 AND key = k.column1 AND position = 0) = 1"
    )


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


async def count_keys(database: Database, generation: int, but_for: str | None = None) -> int:
    """`but_for` is a jurisdiction whose keys do not count."""
    keys = select(func.count()).select_from(tables.blocks).filter_by(generation=generation, position=0)
    async with database.reading() as connection:
        return (
            await connection.scalar(keys.where(~_blocks.key.startswith(f"{but_for}:")) if but_for else keys)
            or 0
        )


async def customers_under(
    database: Database, generation: int, keys: Sequence[str]
) -> set[tuple[str, str | None]]:
    """Each of these keys that has rows, with each customer whom they name."""
    found: set[tuple[str, str | None]] = set()
    pairs = select(_blocks.key, _blocks.customer).filter_by(generation=generation)
    async with database.reading() as connection:
        for start in range(0, len(keys), _KEYS_A_STATEMENT):
            some = pairs.where(_blocks.key.in_(keys[start : start + _KEYS_A_STATEMENT]))
            found.update((key, customer) for key, customer in await connection.execute(some))
    return found


async def blocks_under(database: Database, generation: int, key: str) -> list[tuple[str | None, bytes]]:
    """The customer and body of each."""
    own = select(_blocks.customer, _blocks.body).filter_by(generation=generation, key=key)
    async with database.reading() as connection:
        return [(customer, body) for customer, body in await connection.execute(own)]
