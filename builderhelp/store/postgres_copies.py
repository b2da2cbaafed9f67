"""Copies a store out of PostgreSQL into SQLite files, and puts such files in its place."""

import sqlite3
from collections.abc import Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from sqlalchemy import URL, create_engine, text
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.api.errors import SiteError
from builderhelp.api.tables import Tables
from builderhelp.store.migrating import Tree, newest, upgrade, version_of
from builderhelp.store.opening import ACTIVITY_FILE, RECORDS_FILE
from builderhelp.store.plugin_tables import declared_tables
from builderhelp.store.transfer import fill_postgres, quoted

_ROWS_A_CHUNK = 500
_TREES: dict[Tree, str] = {"records": RECORDS_FILE, "activity": ACTIVITY_FILE}
_SAME_IN_BOTH = {"bool", "bytea", "int2", "int4", "int8", "float4", "float8"}  # all else travels as text
_OTHERS = """SELECT count(*) FROM pg_stat_activity
    WHERE datname = current_database() AND application_name = 'builderhelp' AND pid != pg_backend_pid()"""


async def copy_out(connection: AsyncConnection, folder: Path) -> list[str]:
    """The site's tables, and no others that the database may have. Returns their names."""
    plugins = await declared_tables(connection)
    driver: Any = (await connection.get_raw_connection()).driver_connection
    copied = []
    for tree, name in _TREES.items():
        version = await connection.run_sync(version_of, tree)
        if version is None or version > newest(tree):
            raise SiteError(
                "The database holds a store that this BuilderHelp cannot read, and it was left untouched. "
                "Name a new, empty database in database_url."
            )
        _make_tables(folder / name, tree, version, plugins if tree == "records" else [])
        with closing(sqlite3.connect(folder / name)) as target, target:
            listed = "SELECT name FROM sqlite_schema WHERE type = 'table' AND name NOT GLOB 'sqlite_*'"
            for (table,) in target.execute(listed).fetchall():
                copied.append(await _copy_table(driver, target, table))
    await driver.execute("CLOSE ALL")  # a table cannot be dropped while a cursor is open on it
    return copied


def _make_tables(path: Path, tree: Tree, version: str, plugins: Sequence[Tables]) -> None:
    engine = create_engine(URL.create("sqlite", database=str(path)))
    try:
        with engine.begin() as connection:
            connection.exec_driver_sql("PRAGMA page_size = 16384")
            upgrade(connection, tree, version)
            for statement in (one for plugin in plugins for step in plugin.migrations for one in step):
                connection.exec_driver_sql(statement)
    finally:
        engine.dispose()


async def _copy_table(driver: Any, target: sqlite3.Connection, table: str) -> str:
    # PostgreSQL folds a name that was written without quotes.
    name = quoted(table if await driver.fetchval("SELECT to_regclass($1)", quoted(table)) else table.lower())
    columns = (await driver.prepare(f"SELECT * FROM {name}")).get_attributes()
    values = (quoted(one.name) + ("" if one.type.name in _SAME_IN_BOTH else "::text") for one in columns)
    rows = await driver.cursor(f"SELECT {', '.join(values)} FROM {name}")
    names, marks = ", ".join(quoted(one.name) for one in columns), ", ".join("?" * len(columns))
    target.execute(f"DELETE FROM {name}")  # a migration may have put rows in
    while chunk := await rows.fetch(_ROWS_A_CHUNK):
        target.executemany(f"INSERT INTO {name} ({names}) VALUES ({marks})", map(tuple, chunk))
    return name


async def refuse_others(connection: AsyncConnection) -> None:
    if await connection.scalar(text(_OTHERS)):
        raise SiteError(
            "The database is in use. Stop `builderhelp serve` on every replica, and any other command, "
            "then try again. Nothing was changed."
        )


async def copy_in(connection: AsyncConnection, folder: Path, replaced: Sequence[str]) -> None:
    """`replaced` are the tables that `copy_out` took."""
    if replaced:
        await connection.exec_driver_sql(f"DROP TABLE {', '.join(replaced)}")
    with ExitStack() as stack:
        sources = [stack.enter_context(closing(sqlite3.connect(folder / name))) for name in _TREES.values()]
        await fill_postgres(connection, sources, lambda table, rows: None)
