"""Whose turn it is to refresh the site, and how the last refresh went."""

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from sqlalchemy import Column, Double, Integer, Table, Text, func, select, update

from builderhelp.store import tables
from builderhelp.store.backends.database import Database
from builderhelp.values.wording import counted

refreshes = Table(
    "refreshes",
    tables.activity,
    Column("id", Integer, primary_key=True, autoincrement=False),  # there is one row
    Column("claimed_at", Double),
    Column("outcome", Text),
)

State = Literal["refreshed", "unchanged", "passed over", "failed", "held back"]


class Step(Struct, frozen=True):
    name: str
    state: State
    at: float
    detail: str = ""
    warnings: list[str] = []

    @property
    def is_fault(self) -> bool:
        return self.state in ("failed", "held back")

    @property
    def troubles(self) -> list[str]:
        return [f"{self.state.capitalize()}. {self.detail}"] * self.is_fault + self.warnings


class Outcome(Struct, frozen=True):
    at: float
    steps: list[Step]

    @property
    def is_clean(self) -> bool:
        return not any(step.troubles for step in self.steps)

    @property
    def summary(self) -> str:
        counts = [f"{count:,} {state}" for state, count in Counter(one.state for one in self.steps).items()]
        if warnings := sum(len(step.warnings) for step in self.steps):
            counts.append(counted(warnings, "warning"))
        return ", ".join(counts) or "nothing to refresh"


async def last_outcome(database: Database) -> Outcome | None:
    async with database.reading() as connection:
        text = await connection.scalar(select(refreshes.c.outcome))
    return None if text is None else msgspec.json.decode(text, type=Outcome)


async def keep_outcome(database: Database, outcome: Outcome | None) -> None:
    text = outcome and msgspec.json.encode(outcome).decode()
    async with database.writing() as connection:
        await connection.execute(database.upsert(refreshes, id=1, outcome=text))


async def claim(database: Database, now: float, every: float) -> bool:
    """True for just one of the workers and replicas that ask, once in each `every` seconds."""
    if await database.read_few("SELECT 1 FROM refreshes WHERE id = 1 AND claimed_at > :since", now - every):
        return False
    is_due = func.coalesce(refreshes.c.claimed_at, now - every) <= now - every
    taking = database.insert(refreshes).values(id=1, claimed_at=now)
    taking = taking.on_conflict_do_update(index_elements=["id"], set_={"claimed_at": now}, where=is_due)
    async with database.writing() as connection:
        return await connection.scalar(taking.returning(refreshes.c.id)) is not None


async def give_up_claim(database: Database, claimed_at: float) -> None:
    async with database.writing() as connection:
        await connection.execute(update(refreshes).filter_by(claimed_at=claimed_at).values(claimed_at=None))


@asynccontextmanager
async def work_lock(
    database: Database, folder: Path, work: Literal["refresh", "index"]
) -> AsyncIterator[bool]:
    """False if such work is under way, on any machine. Either lock goes with a killed process."""
    if database.is_shared:
        key = int.from_bytes(work.encode())
        async with database.engine.connect() as connection:
            await connection.execution_options(isolation_level="AUTOCOMMIT")
            try:
                yield bool(await connection.scalar(select(func.pg_try_advisory_lock(key))))
            finally:
                await connection.invalidate()  # the lock is the session's
        return
    from filelock import FileLock, Timeout  # an idle worker has no use for it

    lock = FileLock(folder / f"{work}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        yield False
        return
    try:
        yield True
    finally:
        lock.release()
