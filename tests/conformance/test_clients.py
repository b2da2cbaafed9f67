"""The official clients list and call, in each era."""

import json

import pytest

from builderhelp.testing import ScratchSite
from tests.conformance.node import FOLDER, PACKAGES, run_node

ROWS = [{"permit": "B-1", "issued": "2026-03-02", "fee": 120.5}]


@pytest.fixture(scope="module")
def owner(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("clients") / "site") as site:
        site.add_rows("permits", [{"parcel": "1", **ROWS[0]}], "--scope=permits:read", "--public-record")
        site.add_customer("ames", "test:1")
        yield site.agent("homeowner", "ames")


def shown(section):
    return [{name: row[name] for name in ROWS[0]} for row in section["rows"]]


@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
async def test_python_client_lists_and_calls(owner, mode, version):
    async with owner.client(mode=mode) as client:
        assert client.protocol_version == version
        assert [tool.name for tool in (await client.list_tools()).tools] == list(owner.tools())
        packet = await client.call_tool("get_owner_packet", {"parcel_id": "test:1"})
        permits = await client.call_tool("get_permits", {"parcel_id": "test:1"})
        resource = await client.read_resource("builderhelp://parcels/test:1/packet")
    assert shown(packet.structured_content["sections"]["permits"]) == ROWS
    assert shown(permits.structured_content) == ROWS
    assert shown(json.loads(resource.contents[0].text)["sections"]["permits"]) == ROWS


@pytest.mark.slow
@pytest.mark.parametrize(("mode", "version"), [("auto", "2026-07-28"), ("legacy", "2025-11-25")])
def test_typescript_client_lists_and_calls(owner, mode, version):
    finished = run_node(FOLDER / "client.js", owner.url, mode, TOKEN=owner.token)
    assert finished.returncode == 0, finished.stderr
    seen = json.loads(finished.stdout)
    assert (seen["version"], seen["tools"]) == (version, list(owner.tools()))
    assert shown(seen["packet"]["sections"]["permits"]) == shown(seen["permits"]) == ROWS


@pytest.mark.slow
@pytest.mark.parametrize("era", ["modern", "legacy"])
def test_inspector_lists_and_calls(owner, era, tmp_path):
    def inspect(*options):
        finished = run_node(
            PACKAGES / "inspector/clients/launcher/build/index.js",
            *("--cli", owner.url, "--transport", "http", "--protocol-era", era, *options),
            *("--header", f"Authorization: Bearer {owner.token}"),
            HOME=str(tmp_path),
        )
        assert finished.returncode == 0, finished.stderr
        return json.loads(finished.stdout)

    assert [tool["name"] for tool in inspect("--method", "tools/list")["tools"]] == list(owner.tools())
    called = inspect("--method", "tools/call", "--tool-name", "get_permits", "--tool-arg", "parcel_id=test:1")
    assert shown(called["structuredContent"]) == ROWS
