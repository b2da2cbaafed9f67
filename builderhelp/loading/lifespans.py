"""Starts plugins before they serve, and stops them after their last call."""

import asyncio
from collections.abc import Sequence

import structlog

from builderhelp.loading.contributions import Contribution, blame_plugin
from builderhelp.loading.toml_file import BrokenPart
from builderhelp.store.database import Database
from builderhelp.store.plugin_tables import migrate_plugin

log = structlog.get_logger()

START_SECONDS = 20

_Key = tuple[str, str, str]


def _key(plugin: Contribution) -> _Key:
    return plugin.code.part, plugin.code.digest, repr(plugin.settings)


class StillStarting(BrokenPart):
    """No fault: the plugin is set aside until it has started."""


class Lifespans:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._running: dict[_Key, asyncio.Event] = {}
        self._starting: dict[_Key, asyncio.Task[asyncio.Event]] = {}
        self._awaited: set[_Key] = set()  # still starting, and wanted by the load in progress
        self._tasks: set[asyncio.Task[None]] = set()
        self._stops: list[asyncio.Event] = []

    async def start(self, plugins: Sequence[Contribution], patience: float | None) -> None:
        """One that takes longer than `patience` goes on starting, and `StillStarting` is raised."""
        for plugin in plugins:
            if (key := _key(plugin)) in self._running:
                continue
            if key not in self._starting:
                self._starting[key] = asyncio.create_task(self._start(plugin))
                await asyncio.wait([self._starting[key]], timeout=patience)
            if not self._starting[key].done():
                self._awaited.add(key)
                raise StillStarting(plugin.code.part, "It is still starting.")
            self._running[key] = self._starting.pop(key).result()

    @property
    def has_late_starter(self) -> bool:
        return any(task.done() for task in self._starting.values())

    async def wait_for_starters(self) -> None:
        if self._starting:
            await asyncio.wait(self._starting.values())

    async def _start(self, plugin: Contribution) -> asyncio.Event:
        with blame_plugin(plugin.code, "starting"):
            if plugin.tables is not None:
                await migrate_plugin(self._database, plugin.tables)
            started: asyncio.Future[None] = asyncio.get_running_loop().create_future()
            stop = asyncio.Event()
            # A task of its own, since many contexts must be left by the task that entered them.
            task = asyncio.create_task(self._live(plugin, started, stop))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
            try:
                await asyncio.wait_for(started, START_SECONDS)
            except BaseException:
                task.cancel()
                raise
        self._stops = [*(event for event in self._stops if not event.is_set()), stop]
        return stop

    async def _live(self, plugin: Contribution, started: asyncio.Future[None], stop: asyncio.Event) -> None:
        try:
            lifespan = plugin.lifespan()
            if lifespan is None:
                started.set_result(None)
                return
            async with lifespan:
                started.set_result(None)
                await stop.wait()
        except Exception as error:
            if started.done():
                log.exception("plugin failed to stop", plugin=plugin.code.name)
            else:
                started.set_exception(error)

    def keep_only(self, plugins: Sequence[Contribution], grace_seconds: float) -> None:
        for key in self._starting.keys() - self._awaited:
            task = self._starting.pop(key)
            if not task.cancel() and task.exception() is None:
                task.result().set()
        self._awaited.clear()
        for key in self._running.keys() - set(map(_key, plugins)):
            asyncio.get_running_loop().call_later(grace_seconds, self._running.pop(key).set)

    async def close(self) -> None:
        for task in self._starting.values():
            task.cancel()
        for stop in self._stops:
            stop.set()
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=START_SECONDS)
