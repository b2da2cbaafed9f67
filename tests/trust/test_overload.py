"""Shedding load. Most of these lower a limit, so that a few connections reach it."""

import resource
import sys
from contextlib import ExitStack, suppress

import pytest

from builderhelp.engine.limits import Limits
from builderhelp.server import connection_limits
from builderhelp.testing import Agent, ScratchSite
from tests.mcp.wire import eventually, plugin, says
from tests.server.raw import connected, head_and_body, request
from tests.trust.processes import serving

STALLING = plugin("""
    WAITING = []

    @tool(**OPEN)
    async def stall() -> str:
        WAITING.append(None)
        try:
            await asyncio.sleep(50)
        finally:
            WAITING.pop()

    @tool(**OPEN)
    async def waiting() -> str:
        return str(len(WAITING))
""")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("overload") / "site") as site:
        site.write("plugins/stalling.py", STALLING)
        yield site


def stall(stack, agent, count):
    for _ in range(count):
        stack.enter_context(connected(agent.url)).send(request(agent.token, "tools/call", name="stall"))


def test_callers_with_many_calls_under_way_are_shed_and_others_served(site, limited):
    site = limited(site, calls=12, calls_a_caller=4, calls_a_caller_when_busy=2)
    greedy, busy, modest = (site.agent("office") for _ in range(3))
    with ExitStack() as stack:
        stall(stack, greedy, 4)
        stall(stack, busy, 2)
        eventually(lambda: modest.call("waiting") == "6")
        refusals = [agent.post("tools/call", name="waiting") for agent in (greedy, busy)]
        assert [(one.status_code, one.headers["retry-after"]) for one in refusals] == [(429, "1"), (503, "1")]
    eventually(lambda: modest.call("waiting") == "0")
    assert greedy.call("waiting") == "0"


def test_silent_connections_give_way_to_a_newcomer_and_a_call_under_way_does_not(site, limited):
    site = limited(site, connections=5)
    agent = site.agent("office")
    with ExitStack() as stack:
        stall(stack, agent, 1)
        eventually(lambda: agent.call("waiting") == "1")
        silent = [stack.enter_context(connected(site.url)) for _ in range(20)]
        assert silent[0].response()[0] == 503
        with connected(site.url) as line:
            line.send(request(agent.token, "tools/call", name="waiting"))
            assert b'"text":"1"' in line.response()[1]


def test_slowest_sender_goes_when_unfinished_requests_hold_too_much(site, limited):
    site = limited(site, arriving_bytes=15_000)
    agent = site.agent("office")
    head, body = head_and_body(agent.token, padding="x" * 10_000)
    with connected(site.url) as slowest, connected(site.url) as later:
        slowest.send(head + body[:-1])
        agent.tools()
        later.send(head + body[:-1])
        assert slowest.response()[0] == 503
        later.send(body[-1:])
        assert later.response()[0] == 200


def test_flood_of_bad_tokens_is_held_up_and_a_new_good_one_is_not(site, limited):
    site = limited(site, bad_tokens_a_second=0.01, bad_token_pause_seconds=50)
    token = site.token("office")
    assert site.agent_with("bad").post("tools/list").status_code == 401
    with connected(site.url) as flood:
        flood.send(request("bad"))
        assert site.agent_with(token).tools()
        connections = site.server._server.server_state.connections
        eventually(lambda: any(one.is_answering for one in connections.copy()))
        assert site.agent_with(token).tools()
        assert any(one.is_answering for one in connections.copy())


def test_a_token_with_much_padding_is_refused(site):
    token = site.token("office")
    assert site.agent_with(" " * 100 + token).post("tools/list").status_code == 401


@pytest.mark.slow
def test_replaced_plugins_are_let_go(site):
    def versions():
        site.write("plugins/changing.py", says("changing", f"version {len(counts)}"))
        return sum(name.startswith("builderhelp_site_") for name in list(sys.modules))

    assert site.agent("office").tools()
    counts = []
    for _ in range(9):
        counts.append(versions())
    assert counts[-1] == counts[-3]


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_real_limits_hold_under_a_cap_on_memory(tmp_path):
    connection_limits.allow_open_files(Limits().connections)
    with ScratchSite(tmp_path / "site") as site:
        site.write("plugins/stalling.py", STALLING)
        tokens = site.token("office"), site.token("office")
        with serving(site, [(resource.RLIMIT_DATA, 600 << 20)]) as server:
            greedy, modest = (Agent(f"{server.url}/mcp", token, site.http) for token in tokens)
            with ExitStack() as stack:
                stall(stack, greedy, Limits().calls_a_caller + 50)
                eventually(lambda: modest.call("waiting") == str(Limits().calls_a_caller))
                assert greedy.post("tools/call", name="waiting").status_code == 429
            head, _ = head_and_body("stranger", headers={"Content-Length": 1 << 20})
            with ExitStack() as stack:
                for _ in range(800):  # more than the cap, if all were kept
                    with suppress(ConnectionError):
                        stack.enter_context(connected(server.url)).send(head + bytes((1 << 20) - 1))
                assert modest.tools()
            eventually(lambda: modest.call("waiting") == "0")
            assert greedy.call("waiting") == "0"
            print(f"peak {server.megabytes('VmHWM'):.0f} MB")
            assert server.megabytes("VmHWM") < 400
            assert "Traceback" not in server.log.read_text()
