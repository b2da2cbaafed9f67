"""100,000 requests through nginx, while three replicas are deployed in turn and one is killed."""

import asyncio

import httpx2
import pytest

from tests.fleet.gateway import Gateway
from tests.fleet.replicas import Fleet
from tests.fleet.traffic import Listener, Traffic
from tests.mcp.wire import says

REQUESTS = 100_000
PARCELS = 500


async def until(condition, tasks, seconds=900):
    async with asyncio.timeout(seconds):
        while not condition():
            for task in tasks:
                assert not task.done(), task.result()
            await asyncio.sleep(0.05)


def deploy(replica):
    replica.drain()
    (replica.folder / "plugins/release.py").write_text(says("new_tool"))
    replica.start().wait_until_ready()


def todos_of(agent, project):
    page = {"next_cursor": None}
    while "next_cursor" in page:
        cursor = {"cursor": page["next_cursor"]} if page["next_cursor"] else {}
        page = agent.call("list_todos", project_id=project, **cursor)
        yield from ((project, todo["title"]) for todo in page["todos"])


@pytest.mark.slow
async def test_rolling_deploy_and_a_kill_lose_no_write_and_leave_no_old_catalog(tmp_path, postgres_url):
    gateway = Gateway(tmp_path / "nginx")
    settings = {
        "BUILDERHELP_PUBLIC_URL": f"https://{gateway.host('acme')}",
        "BUILDERHELP_DRAIN_TIME": "5s",
        "BUILDERHELP_RATE_LIMIT": "100000",
    }
    with Fleet(tmp_path / "acme", postgres_url, **settings) as fleet:
        rows = [{"parcel": n, "street": f"Street of test:{n}!"} for n in range(1, PARCELS + 1)]
        fleet.add_rows("lots", rows, "--scope=property:read")
        fleet.write("plugins/release.py", says("old_tool"))
        one, two, three = fleet.start(3)
        pools = {
            "quick": [one, two, three],
            "listen": [one, two],
            "slow": [two, three],
            "older": [three, one],
        }
        gateway.add_site("acme", **pools)
        token = fleet.token("office")
        projects = [one.agent(token).call("create_project", title=f"P{n}")["project_id"] for n in range(8)]
        traffic = Traffic(gateway, "acme", token, PARCELS, projects)

        with gateway.running():
            async with gateway.http("acme", httpx2.AsyncClient) as http:
                listeners = [Listener(http, token) for _ in range(20)]
                listening = [asyncio.create_task(listener.listen()) for listener in listeners]
                senders = [asyncio.create_task(traffic.send(seed)) for seed in range(16)]
                tasks = [*listening, *senders]
                try:
                    await until(lambda: all("old_tool" in each.tools for each in listeners), tasks)
                    await until(lambda: traffic.sent >= REQUESTS // 20, tasks)
                    await asyncio.to_thread(deploy, one)
                    two.kill()  # in mid-deploy, with the old catalog and with listeners
                    await asyncio.to_thread(deploy, two)
                    await asyncio.to_thread(deploy, three)
                    await until(lambda: traffic.sent >= REQUESTS, tasks)
                    traffic.is_done = True
                    await asyncio.gather(*senders)
                    await until(lambda: all("new_tool" in each.tools for each in listeners), listening, 30)
                finally:
                    for task in tasks:
                        task.cancel()
                    await asyncio.wait(tasks)

        failed = traffic.failures.total()
        print(f"{traffic.sent} requests, {failed} failed, {len(traffic.written)} writes: {traffic.failures}")
        assert failed <= traffic.sent / 1000, traffic.failures
        assert not any("old_tool" in listener.tools for listener in listeners)
        assert all(listener.streams > 1 for listener in listeners)

        stored = [todo for project in projects for todo in todos_of(three.agent(token), project)]
        assert len(stored) == len(set(stored))
        assert traffic.written <= set(stored) and len(traffic.written) > REQUESTS / 100

        logged = gateway.requests()
        assert len(logged) > traffic.sent * 0.9  # the last second's lines may not have been written out
        for line in logged:
            members = {f"127.0.0.1:{replica.port}" for replica in pools[line["pool"]]}
            assert line["status"] != 200 or line["replicas"].rpartition(" ")[2] in members

        figures = fleet.metrics()
        routed = {name: count for name, count in figures.items() if name.startswith("routing_total")}
        assert routed['routing_total{result="right"}'] >= max(
            0.999 * sum(routed.values()), 0.95 * traffic.sent
        )
        assert (figures["workers"], figures["catalogs"]) == (3, 1)
