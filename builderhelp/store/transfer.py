"""Copies a site's SQLite store into an empty PostgreSQL database, all or nothing."""

import sqlite3
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack
from graphlib import CycleError, TopologicalSorter
from pathlib import Path
from typing import Any

import asyncpg
from sqlalchemy import inspect
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.api.errors import SiteError
from builderhelp.store.migrating import upgrade
from builderhelp.store.opening import ACTIVITY_FILE, MOVED_FILE, RECORDS_FILE, open_postgres
from builderhelp.store.postgres_url import checked_place
from builderhelp.store.sqlite import alone_with

_ROWS_A_CHUNK = 1000
_NOT_COPIED = {"records_version", "activity_version", "workers"}
_ESCAPES = str.maketrans({"\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r"})

Progress = Callable[[str, int], None]  # a table that has been copied, and its number of rows


async def move_to_postgres(folder: Path, url: str, progress: Progress) -> None:
    """The files must be at this version's tables. They are left as they are, and marked as moved."""
    with ExitStack() as stack:
        sources = [stack.enter_context(alone_with(folder / name)) for name in (RECORDS_FILE, ACTIVITY_FILE)]
        target = open_postgres(url)
        try:
            async with target.changing_tables() as connection:
                await _refuse_occupied(connection)
                await fill_postgres(connection, sources, progress)
        finally:
            await target.close()
        (folder / MOVED_FILE).write_text(checked_place(url))


async def tables_in(connection: AsyncConnection) -> set[str]:
    return set(await connection.run_sync(lambda sync: inspect(sync).get_table_names()))


async def _refuse_occupied(connection: AsyncConnection) -> None:
    if present := await tables_in(connection):
        raise SiteError(
            f'That database is not empty: it has the table "{min(present)}". '
            "Name a new one. Nothing was changed."
        )


async def fill_postgres(
    connection: AsyncConnection, sources: list[sqlite3.Connection], progress: Progress
) -> None:
    await connection.run_sync(upgrade, "records")
    await connection.run_sync(upgrade, "activity")
    own = await tables_in(connection)
    driver = (await connection.get_raw_connection()).driver_connection
    for source in sources:
        for table in _in_order_of_reference(source):
            try:
                if table not in own:
                    await _create_plugin_table(driver, source, table)
                progress(table, await _copy(driver, source, table, is_own=table in own))
            except asyncpg.PostgresError as error:
                # The first line alone: the rest may quote a row.
                cause = str(error).partition("\n")[0]
                raise SiteError(
                    f'PostgreSQL refused the table "{table}": {cause}. Nothing was changed.'
                ) from None


def _in_order_of_reference(source: sqlite3.Connection) -> list[str]:
    listed = source.execute(
        "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
    )
    names = {name.lower(): name for (name,) in listed if name not in _NOT_COPIED}
    parents = 'SELECT lower("table") FROM pragma_foreign_key_list(?)'
    graph = {
        name: {names[parent] for (parent,) in source.execute(parents, (name,)) if parent in names} - {name}
        for name in names.values()
    }
    try:
        return list(TopologicalSorter(graph).static_order())
    except CycleError as error:
        raise SiteError(
            f"The tables {', '.join(error.args[1][1:])} refer to each other, so none can be copied first. "
            "Nothing was changed."
        ) from None


async def _create_plugin_table(driver: Any, source: sqlite3.Connection, table: str) -> None:
    """SQLite keeps a plugin's statements as written for both databases, so the plugin need not be here."""
    made_by = "SELECT sql FROM sqlite_schema WHERE tbl_name = ? AND sql IS NOT NULL ORDER BY type != 'table'"
    for (statement,) in source.execute(made_by, (table,)).fetchall():
        await driver.execute(statement)


def quoted(name: str) -> str:
    return '"{}"'.format(name.replace('"', '""'))


async def _copy(driver: Any, source: sqlite3.Connection, table: str, *, is_own: bool) -> int:
    # PostgreSQL folds a name that was written without quotes.
    name = table if await driver.fetchval("SELECT to_regclass($1)", quoted(table)) else table.lower()
    rows = source.execute(f"SELECT * FROM {quoted(table)}")
    columns = [column[0] for column in rows.description] if is_own else None

    async def chunks() -> AsyncIterator[bytes]:
        while chunk := rows.fetchmany(_ROWS_A_CHUNK):
            yield "".join("\t".join(map(_cell, row)) + "\n" for row in chunk).encode()

    status = await driver.copy_to_table(name, source=chunks(), columns=columns)
    await _advance_sequences(driver, source, table, quoted(name))
    await driver.execute(f"ANALYZE {quoted(name)}")
    return int(status.removeprefix("COPY "))


def _cell(value: object) -> str:
    """In COPY's text format, which leaves it to PostgreSQL to read 1 as true, or a text as a date."""
    if value is None:
        return "\\N"
    return f"\\\\x{value.hex()}" if isinstance(value, bytes) else str(value).translate(_ESCAPES)


async def _advance_sequences(driver: Any, source: sqlite3.Connection, table: str, target: str) -> None:
    """Past every id that was ever given out: a deleted generation's must not come back."""
    numbered = await driver.fetch(
        "SELECT attname, pg_get_serial_sequence($1, attname) FROM pg_attribute "
        "WHERE attrelid = $1::text::regclass AND attnum > 0 AND NOT attisdropped",
        target,
    )
    for column, sequence in numbered:
        if sequence is not None:
            (highest,) = source.execute(f"SELECT max({quoted(column)}) FROM {quoted(table)}").fetchone()
            await driver.execute(
                "SELECT setval($1::text::regclass, $2, false)",
                sequence,
                max(highest or 0, _last_given(source, table)) + 1,
            )


def _last_given(source: sqlite3.Connection, table: str) -> int:
    if not source.execute("SELECT 1 FROM sqlite_schema WHERE name = 'sqlite_sequence'").fetchone():
        return 0
    return max(
        (n for (n,) in source.execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,))), default=0
    )
