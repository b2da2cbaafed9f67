"""What idle `subscriptions/listen` streams cost, and how soon a notice reaches them all."""

import asyncio
import resource
import statistics
import time
from collections.abc import Iterator
from contextlib import contextmanager

import tomlkit
import uvloop

from benchmarks import BenchmarkError, answers, say, work
from benchmarks.goals import Verdict, at_most
from benchmarks.processes import Server
from benchmarks.site import Site
from benchmarks.workloads import Request

LISTEN = Request("subscriptions/listen", {"notifications": {"toolsListChanged": True}})
OPENED_AT_ONCE = 200
PATIENCE_SECONDS = 60


class Listener(asyncio.Protocol):
    """Notes when the acknowledgement and the notice arrive."""

    def __init__(self, request: bytes) -> None:
        self._request = request
        self._received = b""
        self.acknowledged: asyncio.Future[float] = asyncio.Future()
        self.notified: asyncio.Future[float] = asyncio.Future()

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        self.transport: asyncio.Transport = transport  # type: ignore[assignment]  # uvloop's is no subclass
        self.transport.write(self._request)

    def data_received(self, data: bytes) -> None:
        self._received += data
        for awaited, sign in ((self.acknowledged, b"/acknowledged"), (self.notified, b"tools/list_changed")):
            if not awaited.done() and sign in self._received:
                awaited.set_result(time.perf_counter())

    def connection_lost(self, error: Exception | None) -> None:
        awaited = self.notified if self.acknowledged.done() else self.acknowledged
        if not awaited.done():
            awaited.set_exception(BenchmarkError(f"A stream was closed after: {self._received[-600:]!r}"))


def measure(site: Site, count: int, core: int | None) -> list[Verdict]:
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    if most_files < count + 100:
        raise BenchmarkError(
            f"A process may open only {most_files} files. Raise `ulimit -Hn`, or ask for fewer."
        )
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    with site.serving(core) as server:
        # First, so that what the server keeps about each caller is not counted against the streams.
        answers.introduce_homeowners(server, site)
        try:
            return uvloop.run(_measure(server, site, count))
        except TimeoutError:
            raise BenchmarkError(
                f"A listener heard nothing in {PATIENCE_SECONDS} s.\n{server.last_words()}"
            ) from None


async def _measure(server: Server, site: Site, count: int) -> list[Verdict]:
    opening, rest = LISTEN.as_http(server.port)
    listeners: list[Listener] = []

    async def listen(number: int) -> None:
        request = f"{opening}{site.homeowners[number % site.size.customers]}{rest}".encode()
        loop = asyncio.get_running_loop()
        _, listener = await loop.create_connection(lambda: Listener(request), "127.0.0.1", server.port)
        listeners.append(listener)
        await listener.acknowledged

    try:
        say(f"Opening {count:,} streams")
        before = server.resident_bytes()
        for first in range(0, count, OPENED_AT_ONCE):
            async with asyncio.timeout(PATIENCE_SECONDS):
                await asyncio.gather(*map(listen, range(first, min(count, first + OPENED_AT_ONCE))))
        grown = server.resident_bytes() - before
        with _changed_catalog(site):
            changed = time.perf_counter()
            async with asyncio.timeout(PATIENCE_SECONDS):
                arrivals = await asyncio.gather(*(listener.notified for listener in listeners))
    finally:
        for listener in listeners:
            listener.notified.cancel()
            listener.transport.abort()
    return [
        at_most(f"memory for each of {count:,} idle listeners", grown / count / 1e3, 15, " KB"),
        Verdict("from saving a source to the first notice", (min(arrivals) - changed) * 1e3, " ms"),
        Verdict("to the median notice", (statistics.median(arrivals) - changed) * 1e3, " ms"),
        Verdict("to the last notice", (max(arrivals) - changed) * 1e3, " ms"),
    ]


@contextmanager
def _changed_catalog(site: Site) -> Iterator[None]:
    path = site.root / "sources" / f"{work.LOOKUP_SECTION.name}.toml"
    original = path.read_text()
    source = tomlkit.parse(original)
    source["description"] = "Invented records, described anew."
    path.write_text(tomlkit.dumps(source))
    try:
        yield
    finally:
        path.write_text(original)
