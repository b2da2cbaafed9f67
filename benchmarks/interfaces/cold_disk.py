"""Another client's tools/list while packets are read from a SQLite file that is not in the system's cache."""

import os
import random
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path

from benchmarks import BenchmarkError, answers, say, work
from benchmarks.interfaces.timing import Timing, lists_during
from benchmarks.processes import Server
from benchmarks.site import Site
from benchmarks.workloads import PACKET, PARCEL

_PACKETS = 1600
_CONNECTIONS = (1, 32)  # with many, one turn of the server's loop holds many reads


def measure(site: Site, core: int | None) -> Iterator[Timing]:
    for connections in _CONNECTIONS:
        _evict(site.root / "data" / "records.db")
        # A new server, since the system keeps the pages that a running one has mapped.
        with site.serving(core) as server:
            answers.ask(server, PACKET.request, site.staff)
            before = _bytes_from_disk(server)
            yield _during_packets(site, server, connections, "cold")
            if not (read := _bytes_from_disk(server) - before):
                raise BenchmarkError(f"{site.folder} is kept in memory. Set TMPDIR to a folder on a disk.")
            say(f"The server read {read / 1e6:.0f} MB from the disk")
            site.read_into_memory()
            yield _during_packets(site, server, connections, "warm")


def _during_packets(site: Site, server: Server, at_a_time: int, cache: str) -> Timing:
    chance, body = random.Random(0), PACKET.request.body()
    headers = {**PACKET.request.headers(), "Authorization": f"Bearer {site.staff}"}

    def ask() -> None:
        # One thread for them all: many would keep the timed client waiting for the interpreter.
        for _ in range(_PACKETS // at_a_time):
            for connection in connections:
                parcel = work.parcel_id(chance.randrange(site.size.parcels))
                connection.request("POST", "/mcp", body.replace(PARCEL, parcel).encode(), headers)
            for connection in connections:
                if PACKET.must_hold.encode() not in (answer := connection.getresponse().read()):
                    raise BenchmarkError(f"A packet lacks the invented rows: {answer[:400]!r}")

    with ExitStack() as stack:
        connections = [stack.enter_context(answers.connect(server)) for _ in range(at_a_time)]
        return lists_during(site, server, f"packets from a {cache} disk, {at_a_time} at a time", ask)


def _evict(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())  # a page that is yet to be written stays
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _bytes_from_disk(server: Server) -> int:
    counts = dict(line.split(": ") for line in Path(f"/proc/{server.pid}/io").read_text().splitlines())
    return int(counts["read_bytes"])
