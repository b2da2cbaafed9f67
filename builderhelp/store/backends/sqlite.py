"""The embedded database."""

import asyncio
import resource
import sqlite3
import threading
import time
from collections.abc import AsyncIterator, Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager, closing, contextmanager
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Table, event, exc
from sqlalchemy.dialects.sqlite import insert
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from builderhelp.api import SiteError
from builderhelp.store.backends.database import Database, Rows

_NOTICEABLE_SECONDS = 0.001


def _disk_reads() -> int:
    # A mapped page is read by a fault. The write-ahead log and a large file's end are not mapped.
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_majflt + usage.ru_inblock


class DiskWatch:
    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        time_at_work: Callable[[], float] = time.process_time,
        disk_reads: Callable[[], int] = _disk_reads,
    ) -> None:
        self.clock, self._time_at_work, self._disk_reads = clock, time_at_work, disk_reads
        self._waited, self._reads = clock() - time_at_work(), disk_reads()

    def begin_turn(self, now: float) -> None:
        """Time spent idle before a turn of the loop is no wait for the disk."""
        self._waited = now - self._time_at_work()

    def has_waited(self) -> bool:
        """In this turn. A busy loop that meets one quick read has not: threads would cost more."""
        waited, reads = self.clock() - self._time_at_work(), self._disk_reads()
        has_waited = reads > self._reads and waited - self._waited > _NOTICEABLE_SECONDS
        self._waited, self._reads = waited, reads
        return has_waited


_LOCK_WAIT_SECONDS = 30
_READER_THREADS = 8
_LONG_TURN_SECONDS = 0.002
_COLD_SECONDS = 0.25
# Each thread has a cache of its own, and the system caches the file for all.
_READING = ("query_only = ON", "cache_size = 32")
_PRAGMAS = (
    "page_size = 16384",  # holds a parcel's block without overflow pages
    "journal_mode = WAL",
    "journal_size_limit = 67108864",
    "secure_delete = FAST",
)


@contextmanager
def alone_with(path: Path) -> Iterator[sqlite3.Connection]:
    """This lock is refused while any other process has the file open, so no write can be left behind."""
    with closing(sqlite3.connect(path, timeout=1, isolation_level=None)) as source:
        try:
            source.execute("PRAGMA locking_mode = EXCLUSIVE")
            source.execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            raise SiteError(
                f"data/{path.name}: {error}. Stop `builderhelp serve` and any other command on this site, "
                "then try again. Nothing was changed."
            ) from None
        yield source


class SqliteDatabase(Database):
    is_shared = False

    def __init__(self, path: Path, *, syncs_each_commit: bool = True, disk: DiskWatch | None = None) -> None:
        self.path = path
        if not path.exists():
            path.touch(mode=0o600)
        # The driver's own transaction handling leaves reads and DDL outside, so BEGIN is sent from here.
        arguments = {"timeout": _LOCK_WAIT_SECONDS, "isolation_level": None}
        url = URL.create("sqlite+aiosqlite", database=str(path))
        super().__init__(
            create_async_engine(
                url, connect_args=arguments, pool_size=2, max_overflow=30, hide_parameters=True
            )
        )
        self._inline: sqlite3.Connection | None = None
        self._cursor: sqlite3.Cursor | None = None  # set while the inline connection is in a transaction
        self._threads = ThreadPoolExecutor(_READER_THREADS)
        self._writing_thread = ThreadPoolExecutor(1)
        self._writer: sqlite3.Connection | None = None
        self._readers: dict[int, sqlite3.Connection] = {}
        self._disk = disk or DiskWatch()
        self._clock = self._disk.clock
        self._look_at = self._cold_until = 0.0

        @event.listens_for(self.engine.sync_engine, "connect")
        def configure(connection: Any, _: object) -> None:
            for pragma in (*_PRAGMAS, f"synchronous = {'FULL' if syncs_each_commit else 'NORMAL'}"):
                connection.execute(f"PRAGMA {pragma}")

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[AsyncConnection]:
        async with self.engine.connect() as connection:
            await connection.exec_driver_sql("BEGIN")
            yield connection

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[AsyncConnection]:
        async with self.engine.begin() as connection:
            # Taking the lock first lets a writer wait its turn; upgrading a read lock would fail instead.
            await connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def insert(self, table: Table) -> Any:
        return insert(table)

    async def few(self, sql: str, *values: Any) -> Rows:
        # On the event loop itself: the read takes microseconds, and a hop to a thread takes far longer.
        cursor = self._cursor or self._begin_inline()
        if cursor is None:
            return await self.many(sql, *values)
        rows = cursor.execute(sql, values).fetchall()
        if self._clock() > self._look_at:
            self._look_for_cold_disk()
        return rows

    async def many(self, sql: str, *values: Any) -> Rows:
        # One hop to a thread, where a transaction through the engine would take five.
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._read, sql, values)

    def _read(self, sql: str, values: tuple[Any, ...]) -> Rows:
        thread = threading.get_ident()
        if thread not in self._readers:
            self._readers[thread] = self._open(*_READING)
        return self._readers[thread].execute(sql, values).fetchall()

    async def write_quickly(self, *statements: tuple[str, Rows]) -> None:
        try:
            await asyncio.get_running_loop().run_in_executor(self._writing_thread, self._write, statements)
        except sqlite3.Error as error:
            raise exc.OperationalError(None, None, error) from None  # as any other write fails

    def _write(self, statements: Iterable[tuple[str, Rows]]) -> None:
        if self._writer is None:
            self._writer = self._open(*_PRAGMAS, "synchronous = NORMAL")
        with self._writer:
            self._writer.execute("BEGIN IMMEDIATE")
            for sql, rows in statements:
                self._writer.executemany(sql, rows)

    def _open(self, *pragmas: str) -> sqlite3.Connection:
        connection = sqlite3.connect(
            self.path,
            timeout=_LOCK_WAIT_SECONDS,
            isolation_level=None,
            check_same_thread=False,
            cached_statements=512,
        )
        for pragma in pragmas:
            connection.execute(f"PRAGMA {pragma}")
        return connection

    def _begin_inline(self) -> sqlite3.Cursor | None:
        """One transaction serves all reads in a turn of the loop, since its locks cost as much as a read.

        It ends before anything scheduled later runs, so no one misses a write that they waited for.
        While the disk is cold there is none.
        """
        now = self._clock()
        if now < self._cold_until:
            return None
        self._disk.begin_turn(now)
        self._look_at = now + _LONG_TURN_SECONDS
        if self._inline is None:
            self._inline = self._open(*_READING, "mmap_size = 68719476736")
        self._cursor = self._inline.execute("BEGIN")
        asyncio.get_running_loop().call_soon(self._end_inline)
        return self._cursor

    def _end_inline(self) -> None:
        cursor, self._cursor = self._cursor, None
        if cursor is not None and cursor.connection.in_transaction:
            cursor.execute("COMMIT")

    def _look_for_cold_disk(self) -> None:
        """One long wait for the disk, or many short ones, holds up every caller, so threads take over."""
        now = self._clock()
        self._look_at = now + _LONG_TURN_SECONDS
        if self._disk.has_waited():
            self._cold_until = now + _COLD_SECONDS
            self._end_inline()

    async def close(self) -> None:
        self._end_inline()
        if self._inline is not None:
            self._inline.close()
            self._inline = None
        self._threads.shutdown()
        self._writing_thread.shutdown()
        for connection in filter(None, (*self._readers.values(), self._writer)):
            connection.close()
        await super().close()
