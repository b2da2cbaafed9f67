"""Brings a database up to this version's tables. Migrations are numbered files, one folder a database."""

from pathlib import Path
from typing import Literal

from sqlalchemy import Connection, inspect, text

from builderhelp.api.errors import SiteError
from builderhelp.store.database import Database

Tree = Literal["records", "activity"]

_FOLDER = Path(__file__).with_name("migrations")


def newest(tree: Tree) -> str:
    return max(path.name[:4] for path in (_FOLDER / tree).glob("[0-9]*.py"))


async def migrate(database: Database, tree: Tree) -> None:
    async with database.reading() as connection:
        version = await connection.run_sync(version_of, tree)
    if version is not None and version > newest(tree):
        raise SiteError(
            f"The store is at version {version}, and this BuilderHelp knows only up to {newest(tree)}. "
            "It was left untouched. Upgrade BuilderHelp."
        )
    if version != newest(tree):
        async with database.changing_tables() as connection:
            await connection.run_sync(upgrade, tree)


def version_of(connection: Connection, tree: Tree) -> str | None:
    if not inspect(connection).has_table(f"{tree}_version"):
        return None
    return connection.scalar(text(f"SELECT version_num FROM {tree}_version"))  # type: ignore[no-any-return]


def upgrade(connection: Connection, tree: Tree, version: str = "head") -> None:
    # Alembic is slow to import, and is needed once in a release.
    from alembic.config import Config
    from alembic.runtime.environment import EnvironmentContext
    from alembic.script import ScriptDirectory

    scripts = ScriptDirectory(_FOLDER, version_locations=[_FOLDER / tree])
    with EnvironmentContext(
        Config(), scripts, fn=lambda current, _: scripts._upgrade_revs(version, current)
    ) as environment:
        environment.configure(connection=connection, version_table=f"{tree}_version")
        environment.run_migrations()
