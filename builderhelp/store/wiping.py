"""Takes names out of the audit trail, and deleted bytes out of the files."""

import asyncio
import sqlite3
from collections.abc import Collection
from contextlib import closing
from urllib.parse import quote

import msgspec
from sqlalchemy import select, update

from builderhelp.api.errors import SiteError
from builderhelp.api.hooks import CallRecord
from builderhelp.store import tables
from builderhelp.store.audit import batch_row
from builderhelp.store.database import Database
from builderhelp.store.sqlite import SqliteDatabase

ERASED = "(erased)"
_BATCHES_A_WRITE = 50
_LOCK_WAIT_SECONDS = 30


def _anonymous(record: CallRecord, customer: str, subjects: Collection[str]) -> CallRecord:
    """Who was shown which parcel stays on record."""
    subject = ERASED if record.subject in subjects else record.subject
    if customer not in record.customers:
        return msgspec.structs.replace(record, subject=subject)
    spellings = (customer, quote(customer, safe=""))
    name = "/".join(ERASED if part in spellings else part for part in record.name.split("/"))
    customers = [ERASED if one == customer else one for one in record.customers]
    reason = record.reason.replace(f'"{customer}"', ERASED)
    return msgspec.structs.replace(record, subject=subject, name=name, customers=customers, reason=reason)


async def anonymise_trail(
    database: Database, customer: str, subjects: Collection[str], since: float = 0.0
) -> None:
    batches = tables.audit_batches
    found: set[int] = set()
    async with database.reading() as connection:
        for name in (customer, *subjects):
            holds = batches.c.names.contains(f"\n{name}\n", autoescape=True)
            found.update(
                await connection.scalars(select(batches.c.id).where(holds, batches.c.last_at >= since))
            )
    ids = sorted(found)
    for start in range(0, len(ids), _BATCHES_A_WRITE):
        some = select(batches.c.id, batches.c.records).where(
            batches.c.id.in_(ids[start : start + _BATCHES_A_WRITE])
        )
        async with database.writing() as connection:
            for id, encoded in await connection.execute(some.with_for_update()):
                records = msgspec.json.decode(encoded, type=list[CallRecord])
                row = batch_row([_anonymous(record, customer, subjects) for record in records])
                await connection.execute(update(batches).filter_by(id=id).values(row))


async def wipe_free_space(database: Database) -> None:
    """Deleted rows linger in SQLite's free pages and in its log until both are rewritten."""
    if isinstance(database, SqliteDatabase):
        await asyncio.to_thread(_rewrite, database)


def _rewrite(database: SqliteDatabase) -> None:
    with closing(
        sqlite3.connect(database.path, timeout=_LOCK_WAIT_SECONDS, isolation_level=None)
    ) as connection:
        try:
            connection.execute("VACUUM")
            is_busy, _, _ = connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
            cause = "another process kept reading it" if is_busy else None
        except sqlite3.Error as error:
            cause = str(error)
    if cause:
        raise SiteError(
            f"The records are deleted, but their bytes may still be in data/{database.path.name}: {cause}. "
            "It needs free space of twice its size. Run the command again to finish."
        )
