"""Marks of who has been erased. Each is a digest, so the store can know a name without holding it."""

from collections.abc import Callable
from functools import lru_cache

from sqlalchemy import select

from builderhelp.store import tables
from builderhelp.store.database import Database
from builderhelp.store.revocations import erased_key


async def erased_customers(database: Database) -> Callable[[str], bool] | None:
    """A test of whether an id was erased and has not been added again. None if no id was."""
    key = tables.revocations.c.key
    async with database.reading() as connection:
        marks = set(await connection.scalars(select(key).where(key.startswith("erased "))))
        if not marks:
            return None
        known = await connection.scalars(select(tables.customers.c.id))
        marks -= {erased_key("customer", customer) for customer in known}
    return lru_cache(maxsize=10_000)(lambda customer: erased_key("customer", customer) in marks)
