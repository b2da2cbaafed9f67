import pytest

from builderhelp.mcp.listings import PAGE_ITEMS
from builderhelp.testing import ScratchSite
from tests.mcp.wire import complaint, plugin

MANY = plugin(f"""
    async def nothing() -> str:
        return ""

    for n in range({PAGE_ITEMS + 5}):
        shared = dict(scope="finance:read", unconfined=True, name=f"item_{{n}}")
        globals()[f"tool_{{n}}"] = tool(**shared)(nothing)
        globals()[f"prompt_{{n}}"] = prompt(**shared)(nothing)
        globals()[f"resource_{{n}}"] = resource(f"test://item/{{n}}", **shared)(nothing)

    @tool(scope="schedule:read", only_for=["ames-household"])
    async def special(parcel: Parcel) -> str:
        return ""
""")
LISTS = ["tools", "prompts", "resources"]


@pytest.fixture(scope="module")
def site(tmp_path_factory, short_cut):
    with ScratchSite(tmp_path_factory.mktemp("listings") / "site", short_cut=short_cut) as site:
        site.write("plugins/many.py", MANY)
        site.add_customer("ames-household", "test:lot-17")
        yield site


@pytest.fixture(scope="module")
def finance(site):
    return site.agent("finance")


@pytest.mark.parametrize("kind", LISTS)
def test_long_list_comes_in_pages_that_any_worker_continues(site, finance, kind):
    first = finance.request(f"{kind}/list")
    with ScratchSite(site.folder) as other:
        second = other.agent_with(finance.token).request(f"{kind}/list", cursor=first["nextCursor"])
    names = [item["name"] for item in first[kind] + second[kind]]
    assert len(first[kind]) == PAGE_ITEMS and "nextCursor" not in second
    assert len(set(names)) == len(names)
    assert sum(name.startswith("item_") for name in names) == PAGE_ITEMS + 5


@pytest.mark.parametrize("kind", LISTS)
def test_each_list_is_filtered_by_caller(site, kind):
    assert "item_" not in site.agent("office").post(f"{kind}/list").text


def test_cursor_suits_no_other_list_or_caller(site, finance):
    cursor = finance.request("tools/list")["nextCursor"]
    assert finance.post("prompts/list", cursor=cursor).json()["error"]["code"] == -32602
    assert site.agent("admin").post("tools/list", cursor=cursor).json()["error"]["code"] == -32602


def test_cursor_into_a_list_that_has_changed_is_refused(site, finance):
    cursor = finance.request("tools/list")["nextCursor"]
    site.write("builderhelp.toml", "[tools.item_0]\ndeprecated = { since = 2000-01-01 }")
    assert "List again" in complaint(finance.post("tools/list", cursor=cursor))


@pytest.mark.parametrize("method", [*(f"{kind}/list" for kind in LISTS), "resources/templates/list"])
def test_no_catalog_holds_an_identifier(site, method):
    owner = site.agent("homeowner", "ames-household", subject="pat@example.com", scopes=["schedule:read"])
    assert "special" in owner.tools()
    text = owner.post(method).text
    assert not any(name in text for name in ("ames-household", "pat@example.com", "lot-17"))


def test_built_in_tools_suit_every_client(site):
    tools = site.agent("office").tools()
    assert list(tools) == sorted(tools)
    for name, tool in tools.items():
        assert len(name) <= 21 and name.replace("_", "").isalnum()
        assert "$ref" not in str(tool)
        for schema in filter(None, (tool["inputSchema"], tool.get("outputSchema"))):
            assert schema["type"] == "object" and not {"anyOf", "oneOf", "allOf"} & schema.keys()


def test_discovery_names_versions_capabilities_and_the_server(finance):
    found = finance.request("server/discover")
    assert found["supportedVersions"] == ["2026-07-28", "2025-11-25", "2025-06-18", "2025-03-26"]
    assert found["capabilities"].keys() == {"tools", "prompts", "resources", "completions", "extensions"}
    assert found["_meta"]["io.modelcontextprotocol/serverInfo"]["name"] == "builderhelp"
    assert found["resultType"] == "complete"
