"""docs/limits.md against the code, and the largest inputs against a process with little memory."""

import pkgutil
import re
import resource
import sys
import zipfile
from pathlib import Path

import pytest

from builderhelp.site.settings import Settings
from builderhelp.testing import Agent
from tests.trust.processes import finished, serving
from tests.web.raw import connected, head_and_body, request

MANUAL = Path(__file__).parents[2] / "docs/limits.md"
MEMORY = [(resource.RLIMIT_DATA, 500 << 20)]

CONSTANTS = {
    "Headers": "web.connections:MAX_HEAD_BYTES",
    "MCP body": "web.connections:MAX_BODY_BYTES",
    "Sign-in or OAuth body": "web.sign_in.requests:MAX_BODY_BYTES",
    "Nesting": "",
    "Time for a request to arrive": "web.connections:REQUEST_SECONDS web.connections:UPLOAD_SECONDS",
    "Idle connection": "web.connections:IDLE_SECONDS",
    "Text argument with no limit of its own": "engine.signatures:MAX_TEXT_ARGUMENT",
    "Parcel or customer id": "api.ids:MAX_ID_LENGTH",
    "Page of a result": "api.results:RESULT_BYTES",
    "Lookup; tool": "lookup_timeout tool_timeout",
    "Requests of one caller": "rate_limit web.token_cache:BURST_SECONDS",
    "Calls under way for one caller": "mcp.in_flight:MAX_CALLS_A_CALLER",
    "Calls under way": "mcp.in_flight:MAX_CALLS mcp.in_flight:MAX_CALLS_A_CALLER_WHEN_BUSY",
    "Streams of one caller": "mcp.listening:MAX_STREAMS_A_CALLER",
    "Streams": "mcp.listening:MAX_STREAMS",
    "Connections": "web.connection_limits:MAX_CONNECTIONS",
    "Requests still arriving": "web.connection_limits:MAX_ARRIVING_BYTES",
    "Bad tokens": "web.mcp_route:MAX_BAD_TOKENS_A_SECOND",
    "Passwords waiting to be checked": "oauth.passwords:MAX_WAITING",
    "Audit records waiting for the store": "engine.audit_buffer:MAX_WAITING_RECORDS",
    "One reply, unpacked": "engine.feeds.web:MAX_REPLY_BYTES",
    "One id": "api.drivers:MAX_ROWS engine.feeds.back_end:MAX_PAGES",
    "Ids waiting on one source": "engine.feeds.feed:MAX_WAITING",
    "Documents of one parcel": "plugins.documents.reader:MAX_FILES",
    "Upload to the dashboard": "web.admin.routes:UPLOAD_MEGABYTES",
    "CSV line": "importing.reading.delimited:MAX_LINE_BYTES",
    "Workbook, unpacked": "importing.reading.workbook:MAX_UNPACKED_BYTES",
    "JSON file": "importing.reading.json_records:MAX_JSON_BYTES",
    "Columns": "importing.reading.grid:MAX_COLUMNS",
    "Jurisdictions in one file": "importing.staging:MAX_JURISDICTIONS",
    "Files in a backup": "cli.backups.archive:MAX_FILES",
    "To-dos in a project": "plugins.tick.todos:MAX_TODOS",
    "Verified tokens": "web.token_cache:MAX_REMEMBERED",
    "Catalogs, one for each way of seeing the site": "engine.catalog:_MAX_CATALOGS",
    "Answers of one live source": "engine.feeds.answers:MAX_BYTES",
    "Clients' metadata documents": "oauth.documents:MAX_CACHED",
    "Changes kept for workers to catch up on": "store.changes:KEPT_CHANGES",
}
UNITS = {"KiB": 1 << 10, "MiB": 1 << 20, "GiB": 1 << 30, "MB": 10**6, "minutes": 60}


def value_of(name):
    if ":" not in name:
        return int(str(getattr(Settings(), name)).removesuffix("s"))
    return pkgutil.resolve_name(f"builderhelp.{name}") * (UNITS["MB"] if name.endswith("MEGABYTES") else 1)


def test_table_states_the_limits_that_the_code_has():
    table = MANUAL.read_text().partition("\n## ")[0]
    stated = {
        what: [
            int(n.replace(",", "")) * UNITS.get(unit, 1)
            for n, unit in re.findall(r"(\d[\d,]*) ?(\w*)", limit)
        ]
        for what, limit in re.findall(r"(?m)^\| ([^*|]+) \| ([^|]+) \|", table)[1:]
    }
    assert stated == {what: [*map(value_of, names.split())] for what, names in CONSTANTS.items()}


capped = pytest.mark.skipif(sys.platform != "linux", reason="other systems do not enforce a cap on memory")


@pytest.mark.slow
@capped
def test_oversize_requests_are_refused_by_a_server_with_little_memory(site):
    token = site.token("admin")
    nested = b"[" * 500_000 + b"]" * 500_000
    with serving(site, MEMORY) as server, connected(server.url) as slow:
        slow.send(request(token)[:-1])
        for sent, status in (
            (head_and_body(token, headers={"Content-Length": 1 << 40})[0], 413),
            (head_and_body(token, headers={"Content-Length": len(nested)})[0] + nested, 400),
            (b"POST /mcp HTTP/1.1\r\nlong: " + b"x" * 70_000, 431),
            (
                b"POST /oauth/register HTTP/1.1\r\nhost: localhost\r\ncontent-length: 70000\r\n\r\n"
                + bytes(70_000),
                413,
            ),
        ):
            with connected(server.url) as line:
                line.send(sent)
                assert line.response()[0] == status
        agent = Agent(f"{server.url}/mcp", token, site.http)
        assert len(agent.error("get_owner_packet", parcel_id="1" * 900_000)) < 1000
        assert len(agent.error("find_parcels", query="a " * 400_000)) < 1000
        assert slow.response()[0] == 408
        assert agent.tools()
        assert "Traceback" not in server.log.read_text()


def _workbook_bomb(file):
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as book:
        book.writestr("xl/workbook.xml", "<workbook/>")
        with book.open("xl/worksheets/sheet1.xml", "w") as sheet:
            for _ in range(1025):
                sheet.write(bytes(1 << 20))


def _huge(start):
    def write(file):
        with file.open("wb") as stream:
            stream.write(start)
            stream.truncate(600 << 20)  # sparse, and more than the process may hold

    return write


@pytest.mark.slow
@capped
@pytest.mark.parametrize(
    ("name", "write", "complaint"),
    [
        ("bomb.xlsx", _workbook_bomb, "unpack"),
        ("line.csv", _huge(b"parcel,a\n" + b"1,a\n" * 100_000 + b"2," + b"a" * (5 << 20)), "MB"),
        ("huge.json", _huge(b"[" + b'{"parcel": 1},' * 100_000), "MB"),
        ("deep.json", lambda file: file.write_text("[" * 200_000 + "]" * 200_000), "depth"),
        ("wide.csv", lambda file: file.write_text(("parcel" + ",a" * 100_000 + "\n") * 3), "columns"),
    ],
)
def test_oversize_file_is_refused_by_an_import_with_little_memory(site, tmp_path, name, write, complaint):
    write(tmp_path / name)
    options = ("--as", "big", "--jurisdiction", "test", "--parcel", "parcel")
    status, errors = finished(site, "import", tmp_path / name, *options, limits=MEMORY)
    assert status == 1 and complaint in errors and "Traceback" not in errors, errors[-2000:]
