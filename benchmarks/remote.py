"""A packet with four remote sections, none of them cached, beside a direct request to one back end.

All four take equally long, which is the worst case: their answers arrive, and must be read, together.
"""

import re
import statistics
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote

import httpx2
import msgspec

from benchmarks import BenchmarkError
from benchmarks.goals import Verdict, at_most
from benchmarks.processes import PORT, run, serving
from benchmarks.site import BUILDERHELP
from benchmarks.work import ROWS_A_SECTION
from builderhelp.testing import Agent

_ADDRESSES = {
    "arcgis": "/FeatureServer/0",
    "socrata": "/resource/abcd-1234.json",
    "ckan": "/dataset/permits/resource/permits",
    "http": "/permits/{id}",
}
_COLUMNS = ("pin", "permit_no", "issued", "fee")
_LINKED, _UPSTREAM_ONLY = "lot-1", "lot-2"


def _reply(path: str) -> object:
    """What each service says of itself, or else its rows for the id in the request."""
    asked = re.search(r"lot-\d+", unquote(path))
    if asked is None:
        fields = [{"id": name, "name": name, "fieldName": name} for name in _COLUMNS]
        return {"fields": fields, "columns": fields, "result": {"fields": fields, "records": []}}
    rows = [
        dict(zip(_COLUMNS, (asked[0], f"P{n}", "2024-05-01", 75), strict=True)) for n in range(ROWS_A_SECTION)
    ]
    if "FeatureServer" in path:
        return {"features": [{"attributes": row} for row in rows]}
    return {"result": {"records": rows, "total": len(rows)}} if "datastore_search" in path else rows


@contextmanager
def _stand_in(delay: float) -> Iterator[str]:
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def do_GET(self) -> None:
            body = msgspec.json.encode(_reply(self.path))
            time.sleep(delay)
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _make_site(site: Path, back_end: str, extra: Mapping[str, str]) -> None:
    run([BUILDERHELP, "init", site], extra)
    for driver, path in _ADDRESSES.items():
        (site / "sources" / f"{driver}.toml").write_text(
            f'driver = "{driver}"\nurl = "{back_end}{path}"\njurisdiction = "bench"\nscope = "permits:read"\n'
            f'parcel = "pin"\nfields = {list(_COLUMNS[1:])}\nfresh_for = "0s"\n'
        )
    run([BUILDERHELP, "customer", "add", "owner"], extra)
    run([BUILDERHELP, "customer", "link", "owner", f"bench:{_LINKED}"], extra)


def _packet(agent: Agent, local_id: str) -> None:
    sections = agent.call("get_owner_packet", parcel_id=f"bench:{local_id}")["sections"]
    if any(len(sections[driver]["rows"]) != ROWS_A_SECTION for driver in _ADDRESSES):
        raise BenchmarkError(f"A remote section is not whole: {sections}")


def _seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def measure(rounds: int, delay: float, extra: Mapping[str, str]) -> Iterator[Verdict]:
    with tempfile.TemporaryDirectory() as folder, _stand_in(delay) as back_end:
        site = Path(folder, "site")
        extra = {"BUILDERHELP_SITE": str(site), **extra}
        _make_site(site, back_end, extra)
        token = run([BUILDERHELP, "token", "--role", "office"], extra).strip()
        with (
            serving("BuilderHelp", [BUILDERHELP, "serve", "--port", PORT], extra, None) as server,
            httpx2.Client(trust_env=False, timeout=30) as http,
        ):
            agent = Agent(server.url, token, http)
            works: list[Callable[[], object]] = [
                partial(http.get, f"{back_end}/permits/{_LINKED}"),
                partial(_packet, agent, _LINKED),
                partial(_packet, agent, _UPSTREAM_ONLY),
            ]
            runs = [[_seconds(work) for work in works] for _ in range(rounds + 1)][1:]
    direct, linked, upstream_only = map(statistics.median, zip(*runs, strict=True))
    yield Verdict("one back end, asked directly", direct * 1e3, " ms")
    yield Verdict("packet with four remote sections", linked * 1e3, " ms")
    yield at_most("that packet, against its slowest section", linked / direct, 1.1)
    yield at_most("the same for a parcel that only the back ends know", upstream_only / direct, 1.1)
