"""Hand edits of imported sources, shared through the store, since each replica has a folder of its own."""

import hashlib

from sqlalchemy import Column, Table, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.engine.records import Change
from builderhelp.store import tables
from builderhelp.store.changes import announce
from builderhelp.store.database import Database

# Tells a file that is merely out of date from one that someone has edited.
superseded = Table(
    "superseded_definitions",
    tables.records,
    Column("source", tables.Id, primary_key=True),
    Column("digest", tables.Id, primary_key=True),
)


def digest_of(definition: str) -> str:
    return hashlib.sha256(definition.encode()).hexdigest()


async def supersede(database: Database, connection: AsyncConnection, source: str, definition: str) -> None:
    """Call it in the transaction that replaces `definition`."""
    await connection.execute(database.upsert(superseded, source=source, digest=digest_of(definition)))


async def superseded_digests(connection: AsyncConnection) -> dict[str, frozenset[str]]:
    found: dict[str, set[str]] = {}
    for source, digest in await connection.execute(select(superseded)):
        found.setdefault(source, set()).add(digest)
    return {source: frozenset(digests) for source, digests in found.items()}


async def publish_edit(database: Database, source: str, before: str, after: str, as_saved: str) -> None:
    """If the definition is no longer `before`, nothing is written, and the workers load again."""
    edit = update(tables.imported_sources).filter_by(name=source, definition=before).values(definition=after)
    async with database.writing() as connection:
        await announce(connection, Change("catalog"))
        if (await connection.execute(edit)).rowcount:
            for replaced in {before, as_saved} - {after}:
                await supersede(database, connection, source, replaced)
