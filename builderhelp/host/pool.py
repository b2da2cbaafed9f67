"""The open connections of a host: one for each key, and only so many."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from weakref import WeakValueDictionary

import msgspec

from builderhelp.host.cache import Cause, Shared, Tally, ToolCache
from builderhelp.host.connection import Connection, ConnectionKey, Options
from builderhelp.host.errors import HostError

IDLE_LIMIT = 3600.0
CLOSING_WAIT = 2.0


class _Place(msgspec.Struct):
    connection: Connection
    used_at: float
    holders: int = 0


class Pool:
    def __init__(self, options: Options, max_connections: int) -> None:
        self.options = options
        self.tally = Tally()
        self._max_connections = max_connections
        self._places: OrderedDict[ConnectionKey, _Place] = OrderedDict()
        self._shared: WeakValueDictionary[str, Shared] = WeakValueDictionary()
        self._tasks: set[asyncio.Task[None]] = set()
        self._closed = False

    @contextmanager
    def hold(self, key: ConnectionKey, replacing: ConnectionKey | None = None) -> Iterator[Connection]:
        """The key's connection, which stays open while it is held."""
        if self._closed:
            raise HostError("The host is closed.")
        place = self._places.get(key)
        if place is None or place.connection.failed:
            place = self._open(key, replacing)
        elif replacing is not None and replacing != key:
            self.retire(replacing)
        self._places.move_to_end(key)
        place.holders += 1
        try:
            yield place.connection
        finally:
            place.holders -= 1
            place.used_at = self.options.timing.clock()
            if not place.holders and self._places.get(key) is not place:
                place.connection.close()

    def keeps(self, connection: Connection) -> bool:
        place = self._places.get(connection.key)
        return place is not None and place.connection is connection and not connection.failed

    def retire(self, key: ConnectionKey) -> None:
        """Close the key's connection once the calls on it have ended."""
        if (place := self._places.pop(key, None)) is None:
            return
        if place.holders:
            place.connection.stir()
        else:
            place.connection.close()

    async def close(self) -> None:
        self._closed = True
        while self._places:
            self._places.popitem()[1].connection.close()
        if self._tasks:
            _, stuck = await asyncio.wait(self._tasks, timeout=CLOSING_WAIT)
            for task in stuck:
                task.cancel()
            await asyncio.gather(*stuck, return_exceptions=True)

    def _open(self, key: ConnectionKey, replacing: ConnectionKey | None) -> _Place:
        cache = ToolCache(self._shared.setdefault(key.url, Shared()), self._first_cause(key))
        self.retire(key)
        if replacing is not None:
            self.retire(replacing)
        self._make_room()
        connection = Connection(key, cache, self.options, self.tally)
        task = asyncio.create_task(connection.run())
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        place = self._places[key] = _Place(connection, self.options.timing.clock())
        return place

    def _first_cause(self, key: ConnectionKey) -> Cause:
        for other in reversed(self._places):
            if (other.url, other.principal) == (key.url, key.principal) and other != key:
                return "token" if other.credential.scopes == key.credential.scopes else "scopes"
        return "first"

    def _make_room(self) -> None:
        idle_since = self.options.timing.clock() - IDLE_LIMIT
        for key, place in list(self._places.items()):
            full = len(self._places) >= self._max_connections
            if not place.holders and (full or place.used_at < idle_since):
                self.retire(key)
        if len(self._places) >= self._max_connections:
            raise HostError(
                f"All {self._max_connections} connections are in use. Raise the host's max_connections."
            )
