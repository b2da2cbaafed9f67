"""Counts of attempts, which all workers share."""

import math
from collections.abc import Sequence

from msgspec import Struct
from sqlalchemy import update

from builderhelp.store.auth.tables import digest, sweep, throttles
from builderhelp.store.backends.database import Database


class Throttle(Struct, frozen=True):
    key: str  # stored as a digest, since people type passwords where their name should go
    attempts: int
    seconds: float


class Throttled(Exception):
    def __init__(self, seconds: float) -> None:
        self.seconds = math.ceil(seconds)


async def count_attempt(database: Database, limits: Sequence[Throttle], now: float) -> None:
    """Counts against every limit, or raises `Throttled` and counts against none."""
    async with database.writing() as connection:
        await sweep(connection, now, throttles)
        for limit in limits:
            counting = (
                database.insert(throttles)
                .values(key=digest(limit.key), attempts=1, expires_at=now + limit.seconds)
                .on_conflict_do_update(index_elements=["key"], set_={"attempts": throttles.c.attempts + 1})
                .returning(throttles.c.attempts, throttles.c.expires_at)
            )
            attempts, expires_at = (await connection.execute(counting)).one()
            if attempts > limit.attempts:
                raise Throttled(expires_at - now)


async def forgive_attempt(database: Database, limits: Sequence[Throttle]) -> None:
    async with database.writing() as connection:
        for limit in limits:
            await connection.execute(
                update(throttles).filter_by(key=digest(limit.key)).values(attempts=throttles.c.attempts - 1)
            )
