"""PostgreSQL as the store."""

from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import Any

from sqlalchemy import Table, func, make_url, select
from sqlalchemy.dialects.postgresql import insert
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from builderhelp.store.database import Database, Rows

_MIGRATION_LOCK = 0x6275696C64


class PostgresDatabase(Database):
    is_shared = True

    def __init__(self, url: str) -> None:
        address = make_url(url).set(drivername="postgresql+asyncpg")
        super().__init__(create_async_engine(address, pool_pre_ping=True, hide_parameters=True))

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[AsyncConnection]:
        async with self.engine.connect() as connection:
            yield await connection.execution_options(
                isolation_level="REPEATABLE READ", postgresql_readonly=True
            )

    def writing(self) -> AbstractAsyncContextManager[AsyncConnection]:
        return self.engine.begin()

    @asynccontextmanager
    async def changing_tables(self) -> AsyncIterator[AsyncConnection]:
        async with self.writing() as connection:
            await connection.execute(select(func.pg_advisory_xact_lock(_MIGRATION_LOCK)))
            yield connection

    def insert(self, table: Table) -> Any:
        return insert(table)

    async def few(self, sql: str, *values: Any) -> Rows:
        return await self.many(sql, *values)
