"""Clients older than 2026-07-28, and their sunset."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime

import pytest

from builderhelp.testing import ScratchSite
from tests.mcp.wire import DAY, Stream, complaint, failure, older, plugin

PLUGIN = plugin("""
    @tool(**OPEN)
    async def route(region: Annotated[str, header("Region")]) -> str:
        return region

    @tool(**OPEN)
    async def sample(context: Context) -> str:
        return (await context.ask(reply=Sample("Hello")))["reply"]
""")
HELLO = {"capabilities": {}, "clientInfo": {"name": "old-client", "version": "1"}}


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory, short_cut):
    with ScratchSite(tmp_path_factory.mktemp("legacy") / "site", short_cut=short_cut) as site:
        site.write("plugins/probe.py", PLUGIN)
        yield site


@pytest.fixture
def site(shared_site):
    yield shared_site
    shared_site.seconds_ahead = 0
    shared_site.write("builderhelp.toml", "")


@pytest.fixture(scope="module")
def token(shared_site):
    return shared_site.run("token", "--role=office", "--expires=30d").strip()


@pytest.fixture
def sunset(site):
    day = datetime.now(UTC).date() + timedelta(days=2)
    site.write("builderhelp.toml", f"legacy_sunset = {day}")
    return day


@contextmanager
def get(site, token, path="/mcp", version="2025-11-25"):
    headers = {"Authorization": f"Bearer {token}", "MCP-Protocol-Version": version}
    with site.http.stream("GET", site.url + path, headers=headers) as response:
        yield response


@pytest.mark.parametrize(
    ("asked", "agreed"),
    [("2025-03-26",) * 2, ("2025-06-18",) * 2, ("2025-11-25",) * 2, ("2024-11-05", "2025-11-25")],
)
def test_initialize_agrees_on_a_version_and_mints_no_session(site, token, asked, agreed):
    response = older(site, token, "initialize", None, protocolVersion=asked, **HELLO)
    assert response.json()["result"]["protocolVersion"] == agreed
    assert response.json()["result"]["capabilities"]["resources"] == {"listChanged": True}
    assert not {"mcp-session-id", "sunset", "deprecation"} & response.headers.keys()


@pytest.mark.parametrize("version", [None, "2025-03-26", "2025-06-18", "2025-11-25"])
def test_older_client_gets_the_same_catalog_and_needs_no_routing_headers(site, token, version):
    listed = older(site, token, "tools/list", version).json()["result"]["tools"]
    assert listed == list(site.agent_with(token).tools().values())
    called = older(site, token, "tools/call", version, name="route", arguments={"region": "west"})
    assert called.json()["result"]["content"] == [{"type": "text", "text": "west"}]
    assert older(site, token, "ping", version).json()["result"] == {}


@pytest.mark.parametrize("method", ["no/such", "server/discover", "subscriptions/listen"])
def test_unknown_method_is_not_a_404_which_would_mean_a_lost_session(site, token, method):
    assert failure(older(site, token, method)) == (200, -32601)


def test_older_version_header_does_not_excuse_a_false_routing_header(site, token):
    body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "route"}}
    headers = {"Authorization": f"Bearer {token}", "Mcp-Method": "tools/list"}
    assert failure(site.http.post(f"{site.url}/mcp", json=body, headers=headers)) == (400, -32020)


def test_tool_that_asks_tells_an_older_client_which_revision_it_needs(site, token):
    assert "2026-07-28" in complaint(older(site, token, "tools/call", name="sample"))


def test_get_stream_carries_list_changed(site, token):
    with get(site, token) as response:
        assert response.headers["content-type"] == "text/event-stream"
        site.write("builderhelp.toml", "[tools.route]\ndeprecated = { since = 2000-01-01 }")
        notice = Stream(response).next()
    assert notice == {"jsonrpc": "2.0", "method": "notifications/tools/list_changed", "params": {}}


@pytest.mark.parametrize(
    ("path", "version"), [("/mcp/strict", "2025-11-25"), ("/mcp", "2026-07-28"), ("/mcp", "2024-11-05")]
)
def test_get_without_a_stream_to_give_is_405(site, token, path, version):
    with get(site, token, path, version) as response:
        assert (response.status_code, response.headers["allow"]) == (405, "POST, OPTIONS")


def test_strict_url_refuses_older_clients_and_serves_modern_ones(site, token):
    for response in (
        older(site, token, "initialize", None, "/mcp/strict", protocolVersion="2025-11-25", **HELLO),
        older(site, token, "tools/list", path="/mcp/strict"),
    ):
        assert failure(response) == (400, -32022)
        assert response.json()["error"]["data"] == {"supported": ["2026-07-28"], "requested": "2025-11-25"}
    assert older(site, token, "tools/list", None, "/mcp/strict").status_code == 400
    strict = site.agent_with(token, "/mcp/strict")
    assert strict.request("server/discover")["supportedVersions"] == ["2026-07-28"]


def test_sunset_is_announced_to_older_clients_alone(site, token, sunset):
    for version in (None, "2025-11-25"):
        headers = older(site, token, "tools/list", version).headers
        assert parsedate_to_datetime(headers["sunset"]).isoformat() == f"{sunset}T00:00:00+00:00"
        assert datetime.fromtimestamp(int(headers["deprecation"].removeprefix("@")), UTC).date() < sunset
    assert "sunset" not in site.agent_with(token).post("tools/list").headers


def test_sunset_closes_older_streams_and_their_route(site, token, sunset):
    with get(site, token) as response:
        assert "sunset" in response.headers
        site.seconds_ahead = 2 * DAY
        assert "notifications/tools/list_changed" in Stream(response).rest()
    assert failure(older(site, token, "tools/list")) == (400, -32022)
    with get(site, token) as response:
        assert response.status_code == 405
    assert site.agent_with(token).request("server/discover")["supportedVersions"] == ["2026-07-28"]


def test_sunset_set_in_the_past_closes_older_streams_at_once(site, token):
    with get(site, token) as response:
        site.write("builderhelp.toml", "legacy_sunset = 2000-01-01")
        assert "notifications/tools/list_changed" in Stream(response).rest()
