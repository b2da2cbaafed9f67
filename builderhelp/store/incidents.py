"""Lifts the contamination guard's verdict on a resource."""

from sqlalchemy import delete

from builderhelp.engine.records import Change
from builderhelp.store import tables
from builderhelp.store.changes import announce
from builderhelp.store.database import Database


async def clear_incident(database: Database, resource: str) -> None:
    async with database.writing() as connection:
        await connection.execute(delete(tables.incidents).filter_by(resource=resource))
        await announce(connection, Change("catalog"))
