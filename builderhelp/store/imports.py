"""Imported rows. An import writes a new generation beside the live one, then flips them at once."""

from collections.abc import Mapping, Sequence

import msgspec
from msgspec import Struct
from sqlalchemy import delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.access.fields import FieldKind
from builderhelp.engine.records import Change
from builderhelp.store import tables
from builderhelp.store.changes import announce
from builderhelp.store.database import Database

MAX_BLOCK_ROWS = 100
_RETIRED_SECONDS = 10  # by then no worker reads a generation that has stopped being live

# Generation, full parcel id or customer id, position under that key, customer, and rows as a JSON array.
BlockRow = tuple[int, str, int, str | None, bytes]


class Generation(Struct, frozen=True):
    """The rows of one source in one jurisdiction, which is empty for a source keyed on the customer."""

    id: int
    jurisdiction: str
    imported_at: float
    row_count: int
    kinds: Mapping[str, FieldKind]  # every stored field, served or not
    has_jobs: bool = False  # whether any key is a `job:` id


class ImportedSource(Struct, frozen=True):
    name: str
    definition: str  # its TOML, as it stood when its rows were published
    generations: tuple[Generation, ...]


async def begin(database: Database, source: str, jurisdiction: str, now: float) -> int:
    new = insert(tables.generations).values(
        source=source,
        jurisdiction=jurisdiction,
        state="writing",
        state_since=now,
        imported_at=now,
        row_count=0,
        kinds="{}",
        has_jobs=False,
    )
    async with database.writing() as connection:
        return int((await connection.execute(new.returning(tables.generations.c.id))).scalar_one())


async def write_blocks(database: Database, blocks: Sequence[BlockRow]) -> None:
    """One short transaction, so that other writers get their turn."""
    sql, _ = database.prepare("INSERT INTO blocks VALUES (:generation, :key, :position, :customer, :body)")
    async with database.writing() as connection:
        await connection.exec_driver_sql(sql, list(blocks))


async def publish(
    database: Database, source: str, definition: str, written: Sequence[Generation], now: float
) -> None:
    table = tables.generations
    async with database.writing() as connection:
        await announce(connection, Change("catalog"))
        await connection.execute(database.upsert(tables.imported_sources, name=source, definition=definition))
        for generation in written:
            same = (table.c.source == source) & (table.c.jurisdiction == generation.jurisdiction)
            await connection.execute(
                update(table).where(same, table.c.state == "previous").values(state="retired")
            )
            await connection.execute(
                update(table).where(same, table.c.state == "live").values(state="previous", state_since=now)
            )
            await connection.execute(
                update(table)
                .where(table.c.id == generation.id)
                .values(
                    state="live",
                    state_since=now,
                    imported_at=generation.imported_at,
                    row_count=generation.row_count,
                    kinds=msgspec.json.encode(generation.kinds).decode(),
                    has_jobs=generation.has_jobs,
                )
            )


async def discard(database: Database, generation: int) -> None:
    async with database.writing() as connection:
        await connection.execute(delete(tables.blocks).where(tables.blocks.c.generation == generation))
        await connection.execute(delete(tables.generations).where(tables.generations.c.id == generation))


async def purge(database: Database, now: float) -> None:
    table = tables.generations
    old = select(table.c.id).where(table.c.state == "retired", table.c.state_since < now - _RETIRED_SECONDS)
    async with database.reading() as connection:
        retired = (await connection.scalars(old)).all()
    for generation in retired:
        await discard(database, generation)


async def imported_sources(connection: AsyncConnection) -> dict[str, ImportedSource]:
    table = tables.generations
    live = (
        await connection.execute(select(table).where(table.c.state == "live").order_by(table.c.jurisdiction))
    ).all()
    return {
        name: ImportedSource(
            name,
            definition,
            tuple(
                Generation(
                    row.id,
                    row.jurisdiction,
                    row.imported_at,
                    row.row_count,
                    msgspec.json.decode(row.kinds),
                    row.has_jobs,
                )
                for row in live
                if row.source == name
            ),
        )
        for name, definition in await connection.execute(select(tables.imported_sources))
    }
