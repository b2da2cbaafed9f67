"""The dashboard's forms that were sent, so that each runs once and its outcome can be shown again.

An outcome may hold a one-time link. It is sealed under its key, of which the store has only a digest.
"""

from typing import TypeVar

from sqlalchemy import Column, Double, Table, Text, delete, select

from builderhelp.engine.sealing import Sealer
from builderhelp.store import tables
from builderhelp.store.auth.tables import digest, sweep
from builderhelp.store.backends.database import Database

T = TypeVar("T")

KEEP_SECONDS = 3600

submissions = Table(
    "submissions",
    tables.activity,
    Column("digest", tables.Id, primary_key=True),
    Column("expires_at", Double, nullable=False),
    Column("outcome", Text),  # null while it runs
)


async def claim(database: Database, key: str, now: float, seconds: float) -> bool:
    """True for one caller alone, until it gives the claim up or those `seconds` have passed."""
    taking = database.insert(submissions).values(digest=digest(key), expires_at=now + seconds)
    async with database.writing() as connection:
        await sweep(connection, now, submissions)
        return (
            await connection.scalar(taking.on_conflict_do_nothing().returning(submissions.c.digest))
            is not None
        )


async def give_up(database: Database, key: str) -> None:
    async with database.writing() as connection:
        await connection.execute(delete(submissions).filter_by(digest=digest(key), outcome=None))


async def keep_outcome(database: Database, key: str, outcome: object, now: float) -> None:
    sealed = Sealer(key.encode()).seal(outcome)
    async with database.writing() as connection:
        await connection.execute(
            database.upsert(submissions, digest=digest(key), expires_at=now + KEEP_SECONDS, outcome=sealed)
        )


async def read_outcome(database: Database, key: str, kind: type[T], now: float) -> T | None:
    kept = select(submissions.c.outcome).filter_by(digest=digest(key)).where(submissions.c.expires_at > now)
    async with database.reading() as connection:
        sealed = await connection.scalar(kept)
    return None if sealed is None else Sealer(key.encode()).open(sealed, kind)


async def forget_outcomes(database: Database, expired_by: float) -> None:
    gone = submissions.c.outcome.is_not(None) & (submissions.c.expires_at <= expired_by)
    async with database.writing() as connection:
        await connection.execute(delete(submissions).where(gone))
