"""How a worker shares its time between scans and everyone else."""

import asyncio
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic

from builderhelp.api import ToolError

_TURN_SECONDS = 0.001


class Turns:
    """For long work on the event loop. A thread would hold the interpreter for 5 ms at a time."""

    def __init__(self, queue: asyncio.Lock) -> None:
        self._queue = queue
        self._ends = monotonic() + _TURN_SECONDS

    async def pause(self) -> None:
        if monotonic() > self._ends:
            async with self._queue:  # so that each round of the loop has one such turn, however many wait
                await asyncio.sleep(0)
            self._ends = monotonic() + _TURN_SECONDS


class Scans:
    def __init__(self) -> None:
        self._queue = asyncio.Lock()
        self._by_subject: Counter[str] = Counter()

    def turns(self) -> Turns:
        return Turns(self._queue)

    @contextmanager
    def one_of(self, subject: str, most: int) -> Iterator[None]:
        if self._by_subject[subject] >= most:
            raise ToolError(f"You have {most} queries under way. Wait for one to end, then call again.")
        self._by_subject[subject] += 1
        try:
            yield
        finally:
            self._by_subject -= Counter([subject])
