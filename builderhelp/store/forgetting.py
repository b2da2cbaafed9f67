"""Takes a removed source's rows out of the store."""

from sqlalchemy import delete, update

from builderhelp.engine.records import Change
from builderhelp.store import tables
from builderhelp.store.changes import announce
from builderhelp.store.database import Database
from builderhelp.store.definitions import supersede


async def forget_source(database: Database, source: str, now: float) -> None:
    """The rows are retired, since a worker may be reading them; the next import or sync clears them away."""
    generations = tables.generations
    kept = (generations.c.source == source) & generations.c.state.in_(["live", "previous"])
    async with database.writing() as connection:
        await announce(connection, Change("catalog"))
        await connection.execute(update(generations).where(kept).values(state="retired", state_since=now))
        removal = delete(tables.imported_sources).filter_by(name=source)
        if definition := await connection.scalar(removal.returning(tables.imported_sources.c.definition)):
            await supersede(database, connection, source, definition)  # other replicas still have its file
