"""Bounds a worker's connections, and the memory of requests that are still arriving.

Neither needs a token, so at a limit it is those who have waited longest who go: a newcomer is not shut out.
"""

import resource
from contextlib import suppress
from itertools import islice
from typing import Protocol

MAX_CONNECTIONS = 30_000
MAX_ARRIVING_BYTES = 128 << 20
_OTHER_FILES = 256  # the store, back ends and logs


class Guest(Protocol):
    @property
    def is_answering(self) -> bool: ...

    def turn_away(self) -> None: ...


def allow_open_files() -> None:
    """Most systems start a process at 1,024, and let it ask for more."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = MAX_CONNECTIONS + 4 * _OTHER_FILES
    if 0 <= soft < wanted:
        with suppress(ValueError, OSError):
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted if hard < 0 else min(wanted, hard), hard))


class Crowd:
    def __init__(self) -> None:
        files = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        self.room = min(MAX_CONNECTIONS, max(files - _OTHER_FILES, files // 2))
        self._guests: dict[Guest, None] = {}  # oldest first, as is the next
        self._arriving: dict[Guest, int] = {}
        self._arriving_bytes = 0

    def join(self, guest: Guest) -> None:
        if len(self._guests) >= self.room:
            waiting = (one for one in self._guests if not one.is_answering)
            for one in list(islice(waiting, self.room // 50 + 1)):  # several, since the search is slow
                self._turn_away(one)
        if len(self._guests) < self.room:
            self._guests[guest] = None
        else:
            guest.turn_away()

    def leave(self, guest: Guest) -> None:
        self._guests.pop(guest, None)
        self.release(guest)

    def hold(self, guest: Guest, size: int) -> None:
        """For each read that leaves a request unfinished."""
        self._arriving[guest] = self._arriving.get(guest, 0) + size
        self._arriving_bytes += size
        while self._arriving_bytes > MAX_ARRIVING_BYTES:
            self._turn_away(next(iter(self._arriving)))

    def release(self, guest: Guest) -> None:
        self._arriving_bytes -= self._arriving.pop(guest, 0)

    def _turn_away(self, guest: Guest) -> None:
        self.leave(guest)
        guest.turn_away()
