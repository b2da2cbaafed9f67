"""An uploaded file between its preview and its import, where any worker or replica can reach it."""

import asyncio
import itertools
import secrets
from collections.abc import Awaitable, Callable
from typing import BinaryIO

from sqlalchemy import Column, Double, Integer, LargeBinary, Table, delete, insert, or_, select

from builderhelp.store import tables
from builderhelp.store.backends.database import Database

KEEP_SECONDS = 3600
_PART_BYTES = 1 << 20  # each in a transaction of its own, so that the audit trail never waits long

upload_parts = Table(
    "upload_parts",
    tables.activity,
    Column("id", tables.Id, primary_key=True),
    Column("position", Integer, primary_key=True),
    Column("subject", tables.Id, nullable=False),
    Column("expires_at", Double, nullable=False),
    Column("body", LargeBinary, nullable=False),
)


async def keep_upload(
    database: Database, subject: str, read: Callable[[int], Awaitable[bytes]], now: float
) -> str:
    """It takes the place of this person's last upload. Returns its id."""
    await forget_uploads(database, now, subject)
    key = {"id": secrets.token_urlsafe(16), "subject": subject, "expires_at": now + KEEP_SECONDS}
    try:
        for position in itertools.count():
            body = await read(_PART_BYTES)
            async with database.writing() as connection:
                await connection.execute(insert(upload_parts), {**key, "position": position, "body": body})
            if not body:  # the empty part marks the end
                break
    except BaseException:
        await forget_uploads(database, now, subject)
        raise
    return str(key["id"])


async def copy_upload(database: Database, id: str, subject: str, now: float, file: BinaryIO) -> bool:
    """False unless the whole of it was there."""
    parts = (
        select(upload_parts.c.body).filter_by(id=id, subject=subject).where(upload_parts.c.expires_at > now)
    )
    position = 0
    while True:
        async with database.reading() as connection:
            body = await connection.scalar(parts.filter_by(position=position))
        if not body:
            return body is not None
        await asyncio.to_thread(file.write, body)
        position += 1


async def forget_uploads(database: Database, now: float, subject: str | None = None) -> None:
    """Those that have expired, and this person's."""
    gone = or_(upload_parts.c.expires_at <= now, upload_parts.c.subject == subject)
    async with database.writing() as connection:
        await connection.execute(delete(upload_parts).where(gone))


async def is_waiting(database: Database, id: str, now: float) -> bool:
    first = select(upload_parts.c.id).filter_by(id=id, position=0).where(upload_parts.c.expires_at > now)
    async with database.reading() as connection:
        return await connection.scalar(first) is not None


async def forget_upload(database: Database, id: str, subject: str) -> bool:
    """False if it was not there."""
    async with database.writing() as connection:
        return bool(
            (await connection.execute(delete(upload_parts).filter_by(id=id, subject=subject))).rowcount
        )
