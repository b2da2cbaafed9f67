"""A worker's memory over a run of calls, reconnects and reloads. BUILDERHELP_SOAK_SECONDS sets its length."""

import itertools
import os
import statistics
import sys
import time

import httpx2
import pytest

from builderhelp.testing import Agent
from tests.mcp.wire import eventually, plugin
from tests.trust.processes import serving

SECONDS = float(os.environ.get("BUILDERHELP_SOAK_SECONDS", 40))
PAUSE = 0.2 if SECONDS > 60 else 0

# A megabyte in each version, so that keeping the old ones shows.
HEAVY = """
    BALLAST = bytearray(b"x") * (1 << 20)

    class Row(Struct):
        version: int

    @lookup(scope="property:read", section="heavy")
    async def get_heavy(parcel: Parcel) -> list[Row]:
        return [Row({})]
"""


def use(site, url, token, turn):
    with httpx2.Client(verify=False, trust_env=False) as http:  # a new connection each time
        agent = Agent(url, token, http)
        with agent.listen(toolsListChanged=True) as stream:
            next(stream)
        agent.tools()
        for number in range(10):
            agent.call("get_owner_packet", parcel_id=f"test:{(turn + number) % 200 + 1}")
        agent.call("find_parcels", query=f"{turn} Heron")
        agent.error("get_homes", parcel_id=f"test:none{turn}")
        Agent(url, f"bad{turn}", http).post("tools/list")


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_memory_is_flat_over_reloads_and_reconnects(site):
    rows = [{"parcel": number, "address": f"{number} Heron Way"} for number in range(1, 201)]
    site.add_rows("homes", rows, "--scope", "property:read")
    source, token = (site.folder / "sources/homes.toml").read_text(), site.token("admin")
    samples, reloads = [], 0
    with serving(site) as server:
        url, deadline = f"{server.url}/mcp", time.monotonic() + SECONDS
        watcher = Agent(url, token, site.http)
        for turn in itertools.takewhile(lambda _: time.monotonic() < deadline, itertools.count()):
            use(site, url, token, turn)
            if turn % 5 == 0:
                site.write("sources/homes.toml", f"# edit {turn}\n{source}")
                site.write("policies/extra.toml", f"# edit {turn}\n")
            if turn % (50 if PAUSE else 10) == 0:
                site.write("plugins/heavy.py", plugin(HEAVY.format(turn)))

                def has_loaded(wanted=f'"version":{turn}'):
                    called = watcher.post("tools/call", name="get_heavy", arguments={"parcel_id": "test:1"})
                    return wanted in called.text or time.sleep(0.1)

                eventually(has_loaded)
                reloads += 1
            samples.append((server.megabytes(), server.open_files()))
            time.sleep(PAUSE)
    tenth = len(samples) // 10
    tenths = [samples[start : start + tenth] for start in range(0, 10 * tenth, tenth)]
    memory, files = ([statistics.median(one[n] for one in part) for part in tenths] for n in (0, 1))
    print(
        f"{len(samples)} turns, {reloads} plugin reloads; MB {[round(n, 1) for n in memory]}; files {files}"
    )
    assert memory[-1] - memory[4] < 6
    assert files[-1] - files[4] < 10
    assert "Traceback" not in server.log.read_text()
