"""Bounds a worker's connections, and the memory of requests that are still arriving.

Neither needs a token, so at a limit it is those who have waited longest who go: a newcomer is not shut out.
"""

import resource
from contextlib import suppress
from itertools import islice
from typing import Protocol

from builderhelp.engine.limits import Limits

_OTHER_FILES = 256  # the store, back ends and logs


class Connected(Protocol):
    @property
    def is_answering(self) -> bool: ...

    def turn_away(self) -> None: ...


def allow_open_files(connections: int) -> None:
    """Most systems start a process at 1,024, and let it ask for more."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = connections + 4 * _OTHER_FILES
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


class ConnectionLimits:
    def __init__(self, limits: Limits) -> None:
        self._most_bytes = limits.arriving_bytes
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self.room = min(limits.connections, max(files - _OTHER_FILES, files // 2))
        self._connections: dict[Connected, None] = {}  # oldest first, as is the next
        self._arriving: dict[Connected, int] = {}
        self._arriving_bytes = 0

    def join(self, connection: Connected) -> None:
        if len(self._connections) >= self.room:
            waiting = (one for one in self._connections if not one.is_answering)
            for one in list(islice(waiting, self.room // 50 + 1)):  # several, since the search is slow
                self._turn_away(one)
        if len(self._connections) < self.room:
            self._connections[connection] = None
        else:
            connection.turn_away()

    def leave(self, connection: Connected) -> None:
        self._connections.pop(connection, None)
        self.release(connection)

    def hold(self, connection: Connected, size: int) -> None:
        """For each read that leaves a request unfinished."""
        self._arriving[connection] = self._arriving.get(connection, 0) + size
        self._arriving_bytes += size
        while self._arriving_bytes > self._most_bytes:
            self._turn_away(next(iter(self._arriving)))

    def release(self, connection: Connected) -> None:
        self._arriving_bytes -= self._arriving.pop(connection, 0)

    def _turn_away(self, connection: Connected) -> None:
        self.leave(connection)
        connection.turn_away()
