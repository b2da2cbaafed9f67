"""A second process, which does its part of one batch of a large import while the first goes on to the next.

Threads would not help: nearly all of the work holds the interpreter's lock.
"""

import gc
import os
import pickle
import socket
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any, TypeVar

from builderhelp.api.errors import SiteError

A = TypeVar("A")
R = TypeVar("R")

_BUFFER_BYTES = 1 << 20
# With this much under way, each process goes on while the other does something long, such as a sort.
_LEAD_BYTES, _LEAD_ITEMS = 8 << 20, 16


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
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._new_work: Callable[[Any], Any] | None = None
        self._sizes: deque[int] = deque()  # of the items whose results are still to be taken

    def begin(self, work: Callable[[Any], Any]) -> None:
        self._new_work = work

    def give(self, item: object) -> None:
        message, self._new_work = pickle.dumps((self._new_work, item)), None
        self._sizes.append(max(len(message), _LEAD_BYTES // _LEAD_ITEMS))
        with _still_running():
            self._connection.send_bytes(message)

    def take(self, *, everything: bool = False) -> Iterator[Any]:
        while sum(self._sizes) > (0 if everything else _LEAD_BYTES):
            self._sizes.popleft()
            with _still_running():
                result = self._connection.recv()
            if isinstance(result, Exception):
                raise result
            yield result


@contextmanager
def _still_running() -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError):
        raise SiteError(
            "the import's second process was stopped, perhaps for lack of memory. Nothing was changed. "
            "Run the import again."
        ) from None


@contextmanager
def open_helper(is_worth_it: bool) -> Iterator[Helper]:
    if not is_worth_it or (os.cpu_count() or 1) < 2:
        yield Helper()
        return
    ours, theirs = socket.socketpair()
    for end in (ours, theirs):
        end.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, _BUFFER_BYTES)
    with Connection(ours.detach()) as connection:
        with theirs:
            # It ends when its input does, however this process ends, so Ctrl-C need not reach it.
            command = [sys.executable, "-P", "-m", __name__]
            process = subprocess.Popen(command, stdin=theirs.fileno(), start_new_session=True)
        with process:
            try:
                yield _InSecondProcess(connection)
            finally:
                process.kill()


def _serve(connection: Connection) -> None:
    """Threads receive and send, so that neither process waits for the other to read."""
    working, sending = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def send(outcome: Future[Any]) -> None:
        try:
            connection.send(outcome.exception() or outcome.result())
        except Exception:
            os._exit(1)  # else the import would wait for this result for ever

    work: Any = None
    while True:
        new_work, item = connection.recv()
        work = new_work or work
        sending.submit(send, working.submit(work, item))


if __name__ == "__main__":
    gc.disable()  # batches make no cycles, and a great many objects
    sys.setswitchinterval(0.0005)
    os.nice(5)  # a server on this machine comes first
    with suppress(OSError, EOFError):
        _serve(Connection(sys.stdin.fileno()))
    os._exit(0)  # without finishing work that no one waits for
