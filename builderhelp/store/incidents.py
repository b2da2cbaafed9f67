"""The contamination guard's verdicts, as an operator reads and lifts them."""

from msgspec import Struct
from sqlalchemy import delete, select

from builderhelp.engine.records import Change
from builderhelp.store import tables
from builderhelp.store.changes import announce
from builderhelp.store.database import Database


class Incident(Struct, frozen=True):
    """A resource that a plugin called the same for everyone, and that was not."""

    resource: str
    at: float
    reason: str


async def list_incidents(database: Database) -> list[Incident]:
    """Newest first."""
    async with database.reading() as connection:
        rows = await connection.execute(select(tables.incidents).order_by(tables.incidents.c.at.desc()))
    return [Incident(*row) for row in rows]


async def clear_incident(database: Database, resource: str) -> None:
    async with database.writing() as connection:
        await connection.execute(delete(tables.incidents).filter_by(resource=resource))
        await announce(connection, Change("catalog"))
