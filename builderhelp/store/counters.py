"""Counts by day, summed across workers and restarts."""

from collections.abc import Mapping
from datetime import date

from builderhelp.engine.trail import CounterKey
from builderhelp.store import tables
from builderhelp.store.database import Database


async def add(database: Database, day: date, counts: Mapping[CounterKey, int]) -> None:
    table = tables.counters
    statement = database.insert(table)
    statement = statement.on_conflict_do_update(
        index_elements=list(table.primary_key), set_={"count": table.c["count"] + statement.excluded["count"]}
    )
    # In one order, so that two workers never wait on each other's rows.
    rows = [
        {"day": day.isoformat(), "kind": kind, "name": name, "client": client, "count": count}
        for (kind, name, client), count in sorted(counts.items())
    ]
    async with database.writing() as connection:
        await connection.execute(statement, rows)


async def totals(database: Database) -> list[tuple[str, str, int]]:
    """Each kind and name with its count over all days and clients, which so never falls."""
    rows = await database.many(
        "SELECT kind, name, SUM(count) FROM counters GROUP BY kind, name ORDER BY 1, 2"
    )
    return [(kind, name, int(total)) for kind, name, total in rows]
