"""A second process, which works on one batch of a large import while the first goes on to the next.

Threads would not help: nearly all of the work holds the interpreter's lock.
"""

import gc
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import contextmanager
from typing import Any, TypeVar

from builderhelp.api import SiteError

A = TypeVar("A")
R = TypeVar("R")
_LEAD = 8  # batches under way, so that each process goes on while the other does something long

_work: Callable[[Any], Any]  # in the second process


class Helper:
    """This one does the work itself, in turn."""

    def __init__(self) -> None:
        self._results: deque[Any] = deque()

    def begin(self, work: Callable[[Any], Any]) -> None:
        """`work` may keep state from item to item, but shows it only through its results."""
        self._work = work

    def give(self, item: object) -> None:
        self._results.append(self._work(item))

    def take(self, *, everything: bool = False) -> Iterator[Any]:
        """The oldest results: as many as must be taken before more is given."""
        while self._results:
            yield self._results.popleft()

    def map(self, work: Callable[[A], R], items: Iterable[A]) -> Iterator[tuple[A, R]]:
        self.begin(work)
        given: deque[A] = deque()
        for item in items:
            self.give(item)
            given.append(item)
            yield from ((given.popleft(), result) for result in self.take())
        yield from ((given.popleft(), result) for result in self.take(everything=True))


class _InSecondProcess(Helper):
    def __init__(self, pool: ProcessPoolExecutor) -> None:
        self._pool = pool
        self._new_work: Callable[[Any], Any] | None = None
        self._futures: deque[Future[Any]] = deque()

    def begin(self, work: Callable[[Any], Any]) -> None:
        self._new_work = work

    def give(self, item: object) -> None:
        self._futures.append(self._pool.submit(_do, self._new_work, item))
        self._new_work = None

    def take(self, *, everything: bool = False) -> Iterator[Any]:
        while len(self._futures) > (0 if everything else _LEAD):
            yield self._futures.popleft().result()


@contextmanager
def open_helper(is_worth_it: bool) -> Iterator[Helper]:
    if not is_worth_it or (os.cpu_count() or 1) < 2:
        yield Helper()
        return
    pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), _start)
    try:
        yield _InSecondProcess(pool)
    except BrokenProcessPool:
        raise SiteError(
            "The import's second process was stopped, perhaps for lack of memory. Nothing was changed. "
            "Run the import again."
        ) from None
    finally:
        pool.shutdown(cancel_futures=True)


def _start() -> None:
    gc.disable()  # batches make no cycles, and a great many objects
    os.nice(5)  # a server on this machine comes first
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()


def _end_with_parent() -> None:
    """However that ends."""
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(0)


def _do(new_work: Callable[[Any], Any] | None, item: object) -> Any:
    global _work
    _work = new_work or _work
    return _work(item)
