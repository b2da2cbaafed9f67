"""Listening, reconnecting, and telling the application."""

import asyncio
from contextlib import aclosing

import pytest
from mcp.server.mcpserver import MCPServer

from builderhelp.host import Host, HostError, TokenRefused
from tests.host.sdk_server import SdkServer, names, served, tool, until


async def next_names(watch):
    return names(await asyncio.wait_for(anext(watch), 20))


async def test_a_notice_reaches_the_application_in_mid_ttl(alice, host, sdk):
    async with aclosing(alice.watch()) as watch:
        assert await next_names(watch) == ["read"]
        sdk.tools = [tool("write_todo")]
        await sdk.announce()
        assert await next_names(watch) == ["write_todo"]
    assert host.counts.misses == {"first": 1, "notice": 1}


async def test_a_notice_that_changes_nothing_does_not_disturb_the_application(alice, sdk):
    async with aclosing(alice.watch()) as watch:
        await anext(watch)
        waiting = asyncio.create_task(next_names(watch))
        await sdk.announce()
        await until(lambda: len(sdk.lists) == 2)
        sdk.tools = [tool("new")]
        await sdk.announce()
        assert await waiting == ["new"]


@pytest.mark.parametrize("ending", [SdkServer.end_streams, SdkServer.cut_connections])
async def test_a_change_in_a_gap_is_found_on_reconnecting(alice, host, sdk, ending):
    async with aclosing(alice.watch()) as watch:
        await anext(watch)
        ending(sdk)
        sdk.tools = [tool("unannounced")]
        assert await next_names(watch) == ["unannounced"]
    assert host.counts.misses.keys() == {"first", "gap"}


async def test_nothing_is_cached_while_the_stream_is_down(alice, sdk, clock):
    sdk.refuses_streams = True
    await alice.tools()
    await alice.tools()
    assert len(sdk.lists) == 2
    await until(lambda: len(clock.sleeps) >= 8)
    assert clock.sleeps[:8] == [0.25, 0.5, 1, 2, 4, 8, 15, 15]


async def test_back_off_starts_over_only_after_a_steady_stream(alice, sdk, clock):
    await alice.tools()
    for ended, lasted in enumerate([0, 0, 60], start=1):
        await until(lambda: sdk.streams == 1)
        clock.now += lasted
        sdk.end_streams()
        await until(lambda ended=ended: len(clock.sleeps) == ended)
    assert clock.sleeps == [0.25, 0.5, 0.25]


async def test_a_watch_outlasts_an_outage(alice, sdk):
    async with aclosing(alice.watch()) as watch:
        await anext(watch)
        sdk.tools, sdk.faults["tools/list"] = [tool("new")], [503] * 9 + [500]
        await sdk.announce()
        assert await next_names(watch) == ["new"]


async def test_a_watch_moves_to_the_next_token_when_one_expires(host, sdk):
    tokens = ["alice.1"]

    async def newest():
        return tokens[-1]

    async with aclosing(host.user(sdk.url, "alice", newest).watch()) as watch:
        await anext(watch)
        tokens.append("alice.2")
        sdk.refused_tokens.add("alice.1")
        sdk.end_streams()
        sdk.tools = [tool("new")]
        assert await next_names(watch) == ["new"]
    assert sdk.lists[-1][0] == "alice.2"


async def test_a_revoked_token_ends_the_watch_and_its_list(alice, sdk):
    async with aclosing(alice.watch()) as watch:
        await anext(watch)
        sdk.refused_tokens.add("alice")
        sdk.end_streams()
        with pytest.raises(TokenRefused):
            await next_names(watch)
    with pytest.raises(TokenRefused):
        await alice.tools()
    assert sdk.requests.count("subscriptions/listen") <= 2


async def test_a_server_that_announces_nothing_is_cached_by_ttl_alone(host):
    async with SdkServer(announces=False).over_http() as quiet:
        user = host.user(quiet.url, "alice", "alice")
        await user.tools()
        await user.tools()
    assert quiet.requests[1:] == ["server/discover", "tools/list"]


async def test_a_busy_proxy_is_not_taken_for_an_older_server(alice, sdk):
    sdk.faults["server/discover"] = [503]
    await alice.tools()
    assert sdk.requests[1:] == ["server/discover", "server/discover", "subscriptions/listen", "tools/list"]


async def test_an_older_server_is_served_and_a_lost_session_is_opened_again(host):
    older = SdkServer()
    older.faults["server/discover"] = [400, 400]
    async with older.over_http():
        user = host.user(older.url, "alice", "alice")
        assert names(await user.tools()) == ["read"]
        older.faults[""] = [404, 404]
        assert (await user.call("read", {"n": 1})).structured_content == {"n": 1}
        user.disconnect()
    assert older.requests.count("server/discover") == 2
    assert len(older.calls) == 1


async def test_the_sdks_high_level_server_works_without_a_token(host):
    server = MCPServer("adder")

    @server.tool()
    def add(a: int, b: int) -> int:
        return a + b

    async with served(lambda origin: server.streamable_http_app()) as (origin, _):
        user = host.user(f"{origin}/mcp", "anyone")
        assert names(await user.tools()) == ["add"]
        assert (await user.call("add", {"a": 1, "b": 2})).structured_content == {"result": 3}


async def test_the_least_recently_used_connection_makes_room(sdk):
    async with Host(max_connections=2) as host:
        for name in "a", "b", "a", "c", "a", "b":
            await host.user(sdk.url, name, name).tools()
        await until(lambda: sdk.streams == 2)
    assert [token for token, _ in sdk.lists] == ["a", "b", "c", "b"]
    await until(lambda: sdk.streams == 0)


async def test_a_connection_idle_for_an_hour_is_closed(alice, host, sdk, clock):
    await alice.tools()
    clock.now = 3601
    await host.user(sdk.url, "bob", "bob").tools()
    await until(lambda: sdk.streams == 1)


async def test_a_watched_connection_is_never_taken_away(sdk):
    async with Host(max_connections=1) as host, aclosing(host.user(sdk.url, "a", "a").watch()) as watch:
        await anext(watch)
        with pytest.raises(HostError, match="max_connections"):
            await host.user(sdk.url, "b", "b").tools()


async def test_closing_the_host_ends_its_watches(sdk):
    async with Host() as host:
        watch = host.user(sdk.url, "a", "a").watch()
        await anext(watch)
        waiting = asyncio.ensure_future(anext(watch))
    with pytest.raises(HostError, match="closed"):
        await waiting
