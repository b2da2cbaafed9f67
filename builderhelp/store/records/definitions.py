"""Hand edits of imported sources, shared through the store, since each replica has a folder of its own."""

import hashlib
import tomllib
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Column, Table, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.api import field_name
from builderhelp.engine.records import Change
from builderhelp.store import tables
from builderhelp.store.backends.database import Database
from builderhelp.store.changes import announce

Term = tuple[str, str]  # a key of a source's file, and the field that it is about, if any
_ACCESS_KEYS = ("scope", "section", "rows", "customer", "customers", "screened", "public_record")

# Tells a file, or a term in it, that is merely out of date from one that someone has edited.
superseded = Table(
    "superseded_definitions",
    tables.records,
    Column("source", tables.Id, primary_key=True),
    Column("digest", tables.Id, primary_key=True),
)


def digest_of(definition: str) -> str:
    return hashlib.sha256(definition.encode()).hexdigest()


def access_terms(definition: Mapping[str, Any]) -> dict[Term, Any]:
    """What it says about who sees what."""
    return {
        **{(key, ""): definition.get(key) for key in _ACCESS_KEYS},
        **{("fields", field_name(column)): True for column in definition.get("fields", ())},
        **{("labels", field_name(column)): label for column, label in definition.get("labels", {}).items()},
    }


def digest_of_term(revision: int, term: Term, value: object) -> str:
    return digest_of(repr((revision, term, value)))


async def supersede(database: Database, connection: AsyncConnection, source: str, definition: str) -> None:
    """Call it in the transaction that replaces `definition`."""
    digests = [digest_of(definition)]
    if database.is_shared:
        data = tomllib.loads(definition)
        digests += [digest_of_term(data.get("revision", 0), *pair) for pair in access_terms(data).items()]
    rows = [{"source": source, "digest": digest} for digest in digests]
    await connection.execute(database.insert(superseded).on_conflict_do_nothing(), rows)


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
