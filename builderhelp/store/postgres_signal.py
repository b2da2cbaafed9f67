"""LISTEN, so that a worker hears of a change at once. The notice is only a wake-up: the feed is a table."""

import asyncio
from collections.abc import Callable
from contextlib import suppress

import asyncpg

from builderhelp.store.changes import CHANNEL
from builderhelp.store.postgres_reads import Connect

_LOOK_SECONDS = 0.25  # a worker looks this often unprompted, which proves that it is not cut off
_PING_SECONDS = 1
_SILENT_SECONDS = 10


class ChangeSignal:
    def __init__(self, connect: Connect, on_silence: Callable[[], None]) -> None:
        self._connect = connect
        self._on_silence = on_silence
        self._heard = asyncio.Event()
        self._task: asyncio.Task[None] | None = None

    async def wait(self, seconds: float = _LOOK_SECONDS) -> None:
        self._task = self._task or asyncio.create_task(self._keep_listening())
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self._heard.wait()
        self._heard.clear()

    async def _keep_listening(self) -> None:
        while True:
            try:
                await self._listen()
            except TimeoutError:
                self._on_silence()
            except (OSError, asyncpg.PostgresError, asyncpg.InterfaceError, asyncpg.InternalClientError):
                pass  # the worker's own looks fail too, and it logs those
            await asyncio.sleep(_LOOK_SECONDS)

    async def _listen(self) -> None:
        connection = await self._connect()
        try:
            async with asyncio.timeout(_SILENT_SECONDS):
                await connection.add_listener(CHANNEL, lambda *_: self._heard.set())
            self._heard.set()  # for whatever was announced while no one listened
            while True:
                await asyncio.sleep(_PING_SECONDS)
                await connection.execute("SELECT 1", timeout=_SILENT_SECONDS)
        finally:
            connection.terminate()

    async def close(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])
            self._task = None
