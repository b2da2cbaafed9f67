"""The roll of running workers, and the catalog that each serves."""

import time

from sqlalchemy import delete

from builderhelp.store import tables
from builderhelp.store.backends.database import Database

ABSENT_SECONDS = 3.0  # a worker silent for this long is taken to be gone


async def report(database: Database, worker: str, digest: str, last_change: int, now: float) -> None:
    async with database.writing() as connection:
        await connection.execute(
            database.upsert(tables.workers, id=worker, digest=digest, last_change=last_change, seen_at=now)
        )


async def others(database: Database, worker: str, now: float) -> list[tuple[str, int]]:
    """The digest and the last applied change of each other worker."""
    sql = "SELECT digest, last_change FROM workers WHERE id != :worker AND seen_at > :since"
    return [(digest, change) for digest, change in await database.read_few(sql, worker, now - ABSENT_SECONDS)]


async def first(database: Database, now: float) -> str | None:
    sql = "SELECT min(id) FROM workers WHERE seen_at > :since"
    return (await database.read_few(sql, now - ABSENT_SECONDS))[0][0]  # type: ignore[no-any-return]


async def leave(database: Database, worker: str, now: float) -> None:
    table = tables.workers
    async with database.writing() as connection:
        await connection.execute(delete(table).where((table.c.id == worker) | (table.c.seen_at < now - 3600)))


async def store_time(database: Database) -> float:
    """The one clock that all workers share. Their own may differ by more than `ABSENT_SECONDS`."""
    if not database.is_shared:
        return time.time()
    return float((await database.few("SELECT extract(epoch FROM clock_timestamp())"))[0][0])
