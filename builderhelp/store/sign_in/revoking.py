"""Ends all that a subject, a client or everyone has signed in with, even by a request that is under way."""

from typing import Literal

from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.store.database import Database
from builderhelp.store.revocations import revoke
from builderhelp.store.sign_in.connections import Connection, end_connection
from builderhelp.store.sign_in.tables import connections, passes, users


async def end_access(
    database: Database,
    connection: AsyncConnection,
    kind: Literal["site", "subject", "client"],
    name: str,
    now: float,
) -> None:
    """A date alone would miss what is made while this waits for the store, or by a clock that is ahead."""
    later = select(connections).where(connections.c.created_at > now)
    if kind == "client":
        later = later.filter_by(client_id=name)
    else:
        people, their_passes = select(users.c.name).order_by(users.c.name), delete(passes)
        if kind == "subject":
            people, their_passes = people.filter_by(name=name), their_passes.filter_by(subject=name)
            later = later.filter_by(subject=name)
        await connection.execute(people.with_for_update())  # `still_stands` waits for this
        await connection.execute(their_passes)
    for row in (await connection.execute(later)).all():
        await end_connection(database, connection, Connection(*row), now)
    await revoke(database, connection, kind, name, now)
