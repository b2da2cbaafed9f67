"""Opens a site's store, and makes it if it is new."""

import hashlib
import secrets
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from msgspec import Struct
from sqlalchemy import insert, select

from builderhelp.api.errors import SiteError
from builderhelp.engine.sealing import Sealer
from builderhelp.store import tables
from builderhelp.store.database import Database
from builderhelp.store.migrating import migrate
from builderhelp.store.sqlite import SqliteDatabase

RECORDS_FILE = "records.db"
ACTIVITY_FILE = "activity.db"


class Store(Struct, frozen=True):
    records: Database
    activity: Database  # a file apart on SQLite, so that an import's lock never holds up the audit trail
    site_id: str
    sealer: Sealer


@asynccontextmanager
async def open_store(folder: Path, url: str | None, secret: bytes) -> AsyncIterator[Store]:
    async with AsyncExitStack() as stack:
        records, activity = _databases(folder, url)
        stack.push_async_callback(records.close)
        stack.push_async_callback(activity.close)
        await migrate(records, "records")
        await migrate(activity, "activity")
        yield Store(records, activity, await _site_id(records, secret), Sealer(secret))


def _databases(folder: Path, url: str | None) -> tuple[Database, Database]:
    if not url:
        return SqliteDatabase(folder / RECORDS_FILE), SqliteDatabase(
            folder / ACTIVITY_FILE, syncs_each_commit=False
        )
    from builderhelp.store.postgres import PostgresDatabase  # its driver is an extra

    shared = PostgresDatabase(url)
    return shared, shared


async def _site_id(records: Database, secret: bytes) -> str:
    check = hashlib.sha256(b"builderhelp check\0" + secret).hexdigest()
    async with records.reading() as connection:
        row = (await connection.execute(select(tables.site))).first()
    if row is None:
        async with records.changing_tables() as connection:
            if await connection.scalar(select(tables.site.c.id)) is None:
                new = {"id": secrets.token_hex(12), "secret_check": check, "last_change": 0}
                await connection.execute(insert(tables.site).values(new))
        return await _site_id(records, secret)
    if row.secret_check != check:
        raise SiteError(
            "The secret key is not the one that this store was made with. Put back data/secret.key, "
            "or set BUILDERHELP_SECRET_KEY to the value that the other replicas have."
        )
    return str(row.id)
