"""Reads on asyncpg itself: through SQLAlchemy, one costs several times what the rest of a packet does."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any

import asyncpg

from builderhelp.store.backends.database import Rows

Connect = Callable[[], Awaitable[asyncpg.Connection]]
_Read = tuple[tuple[Any, ...], asyncio.Future[Rows]]

_MAX_MERGED = 64
_LOST = (OSError, asyncpg.PostgresConnectionError, asyncpg.OperatorInterventionError, asyncpg.InterfaceError)


class Readers:
    """A pool of read-only connections. They hold no state, so none is reset or pinged between uses."""

    def __init__(self, connect: Connect, size: int, seconds: float) -> None:
        self._connect = connect
        self._turns = asyncio.Semaphore(size)
        self._seconds = seconds
        self._idle: list[asyncpg.Connection] = []

    async def run(self, read: Callable[[asyncpg.Connection], Awaitable[Rows]]) -> Rows:
        try:
            async with asyncio.timeout(self._seconds), self._turns:
                if self._idle:
                    connection = self._idle.pop()
                    try:
                        return await self._run_on(connection, read)
                    except _LOST:
                        if not connection.is_closed():
                            raise
                        self.close()  # PostgreSQL has restarted, and the others are as dead
                return await self._run_on(await self._connect(), read)
        except TimeoutError:
            self.close()
            raise ConnectionError(f"PostgreSQL did not answer within {self._seconds:g} s") from None

    async def _run_on(
        self, connection: asyncpg.Connection, read: Callable[[asyncpg.Connection], Awaitable[Rows]]
    ) -> Rows:
        try:
            return await read(connection)
        except (asyncio.CancelledError, OSError, asyncpg.OperatorInterventionError):
            connection.terminate()
            raise
        finally:
            if not connection.is_closed():
                self._idle.append(connection)

    def close(self) -> None:
        while self._idle:
            self._idle.pop().terminate()


class MergedReads:
    """Sends the reads that wait for one statement together: one round trip and one wake-up for them all.

    A read joins only a batch that has not been sent, so it sees every write that came before it.
    """

    def __init__(self, readers: Readers) -> None:
        self._readers = readers
        self._unsent: dict[str, list[_Read]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def read(self, sql: str, values: tuple[Any, ...]) -> asyncio.Future[Rows]:
        batch = self._unsent.get(sql)
        if batch is None or len(batch) >= _MAX_MERGED:
            batch = self._unsent[sql] = []
            self._start(sql, batch)
        answer: asyncio.Future[Rows] = asyncio.get_running_loop().create_future()
        batch.append((values, answer))
        return answer

    def _start(self, sql: str, batch: list[_Read]) -> None:
        task = asyncio.create_task(self._answer(sql, batch))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _seal(self, sql: str, batch: list[_Read]) -> None:
        if self._unsent.get(sql) is batch:
            del self._unsent[sql]

    async def _answer(self, sql: str, batch: list[_Read]) -> None:
        def send(connection: asyncpg.Connection) -> Awaitable[Rows]:
            self._seal(sql, batch)
            return _fetch_each(connection, sql, [values for values, _ in batch])

        try:
            results = await self._readers.run(send)
        except Exception as error:
            self._seal(sql, batch)
            if len(batch) > 1 and not isinstance(error, OSError):
                for read in batch:  # one caller's bad value must not fail the others
                    self._start(sql, [read])
                return
            for _, answer in batch:
                if not answer.done():
                    answer.set_exception(error)
        else:
            for (_, answer), rows in zip(batch, results, strict=True):
                if not answer.done():
                    answer.set_result(rows)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        self._readers.close()


async def _fetch_each(connection: asyncpg.Connection, sql: str, each: list[tuple[Any, ...]]) -> list[Rows]:
    if len(each) == 1:
        return [await connection.fetch(sql, *each[0])]
    # asyncpg returns a pipeline's rows as one list, so each row carries the number of its read.
    numbered = f"SELECT ${len(each[0]) + 1}::int, * FROM ({sql}\n) AS read"
    results: list[Any] = [[] for _ in each]
    for row in await connection.fetchmany(numbered, [(*values, n) for n, values in enumerate(each)]):
        results[row[0]].append(row[1:])
    return results
