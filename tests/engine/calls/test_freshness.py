"""`ttlMs` and `cacheScope` are derived."""

import time
from datetime import UTC, datetime, timedelta

import pytest

from builderhelp.testing import ScratchSite
from tests.mcp.wire import DAY, counted, plugin

PLUGIN = plugin("""
    class Level(Struct):
        level: str

    @lookup(scope="permits:read", section="river", fresh_for="10m")
    async def get_river(parcel: Parcel) -> list[Level]:
        if parcel.local_id == "down":
            raise Unavailable("The gauge is down.")
        return [Level("low")]

    @resource("test://constant", **OPEN, fresh_for="20m")
    async def constant() -> str:
        return "the same"

    @resource("test://undated", **OPEN)
    async def undated() -> str:
        return "the same"

    @resource("test://scoped", scope="property:read", unconfined=True, fresh_for="20m")
    async def scoped() -> str:
        return "the same"

    @resource("test://knowing", **OPEN, fresh_for="20m")
    async def knowing(caller: Caller) -> str:
        return "the same"

    @resource("test://screened", **OPEN, fresh_for="20m")
    async def screened() -> Level:
        return Level("low")
""")
PACKET = "builderhelp://parcels/test:1/packet"
LISTS = ["tools/list", "prompts/list", "resources/list", "resources/templates/list"]
MINUTE = 60_000


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("freshness") / "site"
    with ScratchSite(folder, {"BUILDERHELP_DISABLED_PLUGINS": "tick"}) as site:
        site.write("plugins/probe.py", PLUGIN)
        site.add_rows("lots", [{"parcel": "1", "zone": "R"}], "--scope=property:read")
        site.add_customer("ames", "test:1", "test:down")
        yield site


@pytest.fixture
def site(shared_site):
    """At the next noon, well away from midnight."""
    shared_site.seconds_ahead = DAY - (time.time() - DAY / 2) % DAY
    shared_site.write("builderhelp.toml", 'ttl_ceiling = "1h"')
    return shared_site


def owner(site, *options):
    token = site.run("token", "--role=homeowner", "--customer=ames", "--expires=9d", *options)
    return site.agent_with(token.strip())


def is_just_under(ttl, minutes):
    return (minutes - 2) * MINUTE < ttl <= minutes * MINUTE


def test_lists_are_private_and_last_until_the_ceiling(site):
    agent = owner(site)
    for method in LISTS:
        result = agent.request(method)
        assert (result["ttlMs"], result["cacheScope"]) == (60 * MINUTE, "private")
    assert agent.request("server/discover")["cacheScope"] == "public"


def test_nothing_outlasts_the_token(site):
    agent = owner(site, f"--expires={int(site.seconds_ahead) + 300}s")
    results = [*map(agent.request, [*LISTS, "server/discover"]), agent.request("resources/read", uri=PACKET)]
    assert all(is_just_under(result["ttlMs"], 5) for result in results)


def test_list_does_not_outlast_a_tools_sunset(site):
    site.seconds_ahead += DAY / 2 - 600
    tomorrow = datetime.fromtimestamp(time.time() + site.seconds_ahead, UTC).date() + timedelta(days=1)
    deprecated = f"deprecated = {{ since = 2020-01-01, removal = {tomorrow} }}"
    site.write("builderhelp.toml", f'ttl_ceiling = "1h"\n[tools.get_river]\n{deprecated}')
    assert is_just_under(owner(site).request("tools/list")["ttlMs"], 10)


def test_packet_lasts_as_long_as_its_least_fresh_visible_section(site):
    assert is_just_under(owner(site).request("resources/read", uri=PACKET)["ttlMs"], 10)
    imported_alone = owner(site, "--scope=property:read").request("resources/read", uri=PACKET)
    assert (imported_alone["ttlMs"], imported_alone["cacheScope"]) == (60 * MINUTE, "private")


@pytest.mark.parametrize("uri", [PACKET.replace(":1", ":down"), "test://undated"])
def test_what_is_partly_unavailable_or_undated_is_not_cached(site, uri):
    assert owner(site).request("resources/read", uri=uri)["ttlMs"] == 0


@pytest.mark.parametrize(
    ("name", "scope", "basis"),
    [
        ("constant", "public", "computed without the caller"),
        ("scoped", "private", "not every caller may read it"),
        ("knowing", "private", "computed with the caller"),
        ("screened", "private", "computed with the caller"),
    ],
)
def test_only_what_is_the_same_for_all_is_public_and_the_basis_is_kept(site, name, scope, basis):
    result = owner(site).request("resources/read", uri=f"test://{name}")
    assert result["cacheScope"] == scope and is_just_under(result["ttlMs"], 20)
    assert any(one.startswith(f"test://{name}|{scope}|{basis}") for one, _ in counted(site, "verdict"))
