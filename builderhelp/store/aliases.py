"""Other names for a parcel. An alias resolves an id, and never grants reach."""

from collections.abc import Sequence
from datetime import date

import msgspec
from msgspec import Struct
from sqlalchemy import delete, func, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.engine.records import Change
from builderhelp.store import tables
from builderhelp.store.changes import announce
from builderhelp.store.database import Database
from builderhelp.store.moves import Move, apply_moves, plan_moves, read_holdings
from builderhelp.store.search_index import drop_index

_aliases = tables.aliases
_RENAMED = select(_aliases.c.alias, _aliases.c.parcel).filter_by(renamed=True).order_by(_aliases.c.alias)


class Alias(Struct, frozen=True):
    alias: str
    parcel: str
    since: str | None
    renamed: bool


class Renaming(Struct, frozen=True):
    sources: list[str]  # those whose rows moved
    moves: list[Move]


async def list_aliases(database: Database) -> list[Alias]:
    async with database.reading() as connection:
        return [
            Alias(*row) for row in await connection.execute(select(_aliases).order_by(*_aliases.primary_key))
        ]


async def renamed_ids(database: Database) -> dict[str, str]:
    async with database.reading() as connection:
        return dict((await connection.execute(_RENAMED)).all())


async def filed_ids(connection: AsyncConnection) -> dict[str, tuple[str, ...]]:
    """For each id on either side of a rename, the ids whose rows are now its own. An old id has none."""
    renamed = (await connection.execute(_RENAMED)).all()
    filed: dict[str, tuple[str, ...]] = {old: () for old, _ in renamed}
    for old, new in renamed:
        filed[new] = (*filed.get(new, (new,)), old)
    return filed


async def add_alias(database: Database, old: str, parcels: Sequence[str], since: date | None) -> None:
    """Whatever led to `old` leads on to the parcels too, so a lot may be split twice."""
    async with database.writing() as connection:
        earlier = (await connection.scalars(select(_aliases.c.alias).filter_by(parcel=old))).all()
        for alias in (old, *earlier):
            for parcel in set(parcels) - {alias}:
                row = {
                    "alias": alias,
                    "parcel": parcel,
                    "since": since and since.isoformat(),
                    "renamed": False,
                }
                new = database.insert(_aliases).values(row)
                await connection.execute(
                    new.on_conflict_do_update(
                        index_elements=["alias", "parcel"],
                        set_={"since": func.coalesce(new.excluded.since, _aliases.c.since)},
                    )
                )
        await announce(connection, Change("links"))


async def remove_alias(database: Database, old: str, parcels: Sequence[str]) -> int:
    """With no parcels, all of the alias."""
    chosen = delete(_aliases).filter_by(alias=old)
    async with database.writing() as connection:
        removed = await connection.execute(
            chosen.where(_aliases.c.parcel.in_(parcels)) if parcels else chosen
        )
        await announce(connection, Change("links"))
        await announce(connection, Change("catalog"))  # live sources follow a rename only while it stands
    return removed.rowcount


async def rename(database: Database, old: str, new: str, today: date) -> Renaming:
    """Moves all that is keyed on `old`, in one transaction, and leaves an alias."""
    async with database.writing() as connection:
        await announce(connection, Change("catalog"))
        sources = await _move_rows(connection, old, new)
        await connection.execute(delete(_aliases).filter_by(alias=old))
        await connection.execute(delete(_aliases).filter_by(alias=new, parcel=old))
        moves = plan_moves(await read_holdings(connection), {old: new})
        await apply_moves(database, connection, moves)
        await connection.execute(
            database.upsert(_aliases, alias=old, parcel=new, since=today.isoformat(), renamed=True)
        )
    return Renaming(sources, moves)


async def _move_rows(connection: AsyncConnection, old: str, new: str) -> list[str]:
    """In the generations kept for an undo too, or the undo would bring the old id back."""
    blocks, generations = tables.blocks, tables.generations
    of_parcels = select(generations).where(
        generations.c.state.in_(["live", "previous"]), generations.c.jurisdiction != ""
    )
    sources = set()
    for generation in (await connection.execute(of_parcels)).all():
        there = select(func.count()).select_from(blocks).filter_by(generation=generation.id, key=new)
        moving = update(blocks).filter_by(generation=generation.id, key=old)
        moving = moving.values(key=new, position=blocks.c.position + await connection.scalar(there))
        if (await connection.execute(moving)).rowcount:
            covered = {*msgspec.json.decode(generation.also_covers), new.partition(":")[0]}
            also_covers = msgspec.json.encode(sorted(covered - {generation.jurisdiction})).decode()
            await connection.execute(
                update(generations).filter_by(id=generation.id).values(also_covers=also_covers)
            )
            await drop_index(connection, generation.id)
            if generation.state == "live":
                sources.add(generation.source)
    return sorted(sources)
