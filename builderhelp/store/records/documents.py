"""The text of documents. It is kept once for each content, and only while some file has that content."""

import time
from collections.abc import Collection, Sequence
from typing import Any

import msgspec
from msgspec import Struct
from sqlalchemy import (
    BigInteger,
    Column,
    Integer,
    LargeBinary,
    Table,
    Text,
    bindparam,
    delete,
    select,
    update,
)
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.documents.extract import Extract
from builderhelp.documents.library import StoredText
from builderhelp.store import tables
from builderhelp.store.auth.revocations import erased_customers
from builderhelp.store.backends.database import Database

files = Table(
    "document_files",
    tables.records,
    Column("source", tables.Id, primary_key=True),
    Column("path", tables.Id, primary_key=True),
    Column("stamp", Text),  # the file's, when it had that digest
    Column("digest", tables.Id, nullable=False, index=True),
    Column("customer", tables.Id),
)
texts = Table(
    "document_texts",
    tables.records,
    Column("digest", tables.Id, primary_key=True),
    Column("revision", BigInteger, nullable=False),  # when it was last written, in µs; 0 until it is read
    Column("scans", Integer, nullable=False),  # pages that wait for OCR
    Column("unread", Text),  # why it is not all searched
    Column("model", Text),  # which made its vectors
    Column("extract", LargeBinary),
    Column("vectors", LargeBinary),
)

_AT_ONCE = 32
_REVISIONS = (
    "SELECT digest, revision FROM document_texts "
    f"WHERE revision > 0 AND digest IN ({', '.join(f':d{number}' for number in range(_AT_ONCE))})"
)
_decode = msgspec.msgpack.Decoder(Extract).decode


class IndexedFile(Struct, frozen=True):
    source: str
    path: str
    stamp: str | None
    digest: str
    customer: str | None


class TextState(Struct, frozen=True):
    digest: str
    revision: int
    scans: int
    unread: str | None
    model: str | None


class StoreTexts:
    """The engine's `Texts`, and the indexer's writes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    async def _read(self, sql: str, *values: Any) -> Sequence[Sequence[Any]]:
        return await self._database.many(self._database.prepare(sql)[0], *values)

    async def digest_at(self, source: str, path: str, stamp: str) -> str | None:
        sql = "SELECT digest FROM document_files WHERE source = :source AND path = :path AND stamp = :stamp"
        return next((row[0] for row in await self._database.read_few(sql, source, path, stamp)), None)

    async def revisions(self, digests: Sequence[str]) -> dict[str, int]:
        found: dict[str, int] = {}
        for start in range(0, len(digests), _AT_ONCE):
            some = [*digests[start : start + _AT_ONCE], *[""] * _AT_ONCE][:_AT_ONCE]  # one statement for all
            found.update((row[0], row[1]) for row in await self._database.read_few(_REVISIONS, *some))
        return found

    async def text(self, digest: str) -> StoredText | None:
        sql = "SELECT revision, extract, model, vectors FROM document_texts WHERE digest = :digest"
        for revision, extract, model, vectors in await self._read(sql, digest):
            return StoredText(revision, _decode(extract), model, vectors) if revision else None
        return None

    async def files(self) -> list[IndexedFile]:
        rows = await self._read("SELECT source, path, stamp, digest, customer FROM document_files")
        return [IndexedFile(*row) for row in rows]

    async def states(self) -> list[TextState]:
        rows = await self._read("SELECT digest, revision, scans, unread, model FROM document_texts")
        return [TextState(*row) for row in rows]

    async def note_files(self, found: Sequence[IndexedFile]) -> None:
        """Each new content gets a row, to be filled by updates: so no write can bring erased text back."""
        database = self._database
        async with database.writing() as connection:
            await _take_turn(connection)
            if is_erased := await erased_customers(database):
                found = [one for one in found if one.customer is None or not is_erased(one.customer)]
            if not found:
                return
            blanks = [
                {"digest": digest, "revision": 0, "scans": 0} for digest in {one.digest for one in found}
            ]
            await connection.execute(database.insert(texts).on_conflict_do_nothing(), blanks)
            new = database.insert(files)
            changed = {name: new.excluded[name] for name in ("stamp", "digest", "customer")}
            await connection.execute(
                new.on_conflict_do_update(index_elements=["source", "path"], set_=changed),
                list(map(msgspec.structs.asdict, found)),
            )

    async def forget_files(self, gone: Collection[IndexedFile]) -> None:
        """And every text that is then no file's."""
        async with self._database.writing() as connection:
            await _take_turn(connection)
            if gone:
                one_file = delete(files).filter_by(source=bindparam("s"), path=bindparam("p"))
                await connection.execute(one_file, [{"s": one.source, "p": one.path} for one in gone])
            await _forget_orphans(connection)

    async def save_extract(self, digest: str, revision: int, extract: Extract) -> None:
        body, scans = msgspec.msgpack.encode(extract), len(extract.scans)
        await self._save(
            digest, revision, extract=body, scans=scans, unread=extract.unread, model=None, vectors=None
        )

    async def save_vectors(self, digest: str, revision: int, model: str, vectors: bytes) -> None:
        await self._save(digest, revision, model=model, vectors=vectors)

    async def _save(self, digest: str, revision: int, **values: Any) -> None:
        """Unless another process has written since `revision`, and may be further on."""
        row = update(texts).filter_by(digest=digest, revision=revision)
        async with self._database.writing() as connection:
            await connection.execute(row.values(revision=time.time_ns() // 1000, **values))


async def _take_turn(connection: AsyncConnection) -> None:
    """With erasures, which hold this row until they commit, and with other indexers."""
    await connection.execute(select(tables.site.c.id).with_for_update())


async def _forget_orphans(connection: AsyncConnection) -> None:
    is_held = select(files.c.path).where(files.c.digest == texts.c.digest).exists()
    await connection.execute(delete(texts).where(~is_held))


class CustomerDocument(Struct, frozen=True):
    source: str
    path: str
    pages: list[str]


async def documents_of(connection: AsyncConnection, customer: str) -> list[CustomerDocument]:
    theirs = select(files.c.source, files.c.path, texts.c.extract).filter_by(customer=customer)
    rows = await connection.execute(theirs.where(files.c.digest == texts.c.digest).order_by("source", "path"))
    return [
        CustomerDocument(source, path, _decode(body).pages if body else []) for source, path, body in rows
    ]


async def erase_documents(connection: AsyncConnection, customer: str) -> None:
    await connection.execute(delete(files).filter_by(customer=customer))
    await _forget_orphans(connection)


async def stored_values(database: Database, generations: Collection[int], field: str) -> set[object]:
    """Every value that a field has, whoever may see it."""
    row = msgspec.defstruct("Row", [("cell", Any, None)], rename={"cell": field})
    decode: Any = msgspec.json.Decoder(list[row]).decode  # type: ignore[valid-type]
    bodies = select(tables.blocks.c.body).where(tables.blocks.c.generation.in_(generations))
    values: set[object] = set()
    async with database.reading() as connection:
        async for some in (await connection.stream_scalars(bodies)).partitions(500):
            cells = (one.cell for body in some for one in decode(body))
            values.update(cell for cell in cells if not isinstance(cell, list | dict))
    return values
