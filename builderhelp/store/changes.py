"""The change feed: how a worker learns that something it has cached is no longer true."""

from sqlalchemy import delete, insert, text, update
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.engine.records import Change
from builderhelp.engine.search.queries import NAMES
from builderhelp.store import tables
from builderhelp.store.backends.database import CHANNEL, Database
from builderhelp.store.search_index import drop_index

KEPT_CHANGES = 10_000
EVERYTHING = (Change("catalog"), Change("keys"), Change("links"))


async def announce(connection: AsyncConnection, change: Change) -> None:
    """Call it in the transaction that makes the change, so that both happen or neither."""
    # Numbered through one row, whose lock makes the order of the numbers the order of the commits.
    counter = tables.site.c.last_change
    number = await connection.scalar(update(tables.site).values(last_change=counter + 1).returning(counter))
    assert number is not None
    await connection.execute(insert(tables.changes).values(id=number, topic=change.topic, key=change.key))
    if connection.dialect.name == "postgresql":
        await connection.execute(text(f"NOTIFY {CHANNEL}"))
    if change.topic == "links":
        await drop_index(connection, NAMES)  # the next search by name rebuilds it
    if number % 100 == 0:
        await connection.execute(delete(tables.changes).where(tables.changes.c.id <= number - KEPT_CHANGES))


async def last_change(database: Database) -> int:
    return int((await database.few("SELECT last_change FROM site"))[0][0])


async def changes_after(database: Database, seen: int) -> tuple[int, list[Change]]:
    """The newest change's number, and what has changed since `seen`."""
    rows = await database.read_few("SELECT id, topic, key FROM changes WHERE id > :seen ORDER BY id", seen)
    if not rows:
        return seen, []
    missed = EVERYTHING if rows[0][0] != seen + 1 else ()
    return rows[-1][0], list(dict.fromkeys([*missed, *(Change(topic, key) for _, topic, key in rows)]))
