import asyncio

from builderhelp.host import Host
from tests.host.sdk_server import names


async def test_a_deploy_that_adds_write_todo_and_a_policy_that_removes_delete_project_reach_a_host(
    site, clock
):
    site.write("builderhelp.toml", 'disabled_plugins = ["tick"]')
    # The host's clock stands still, so only a notice can bring a change.
    async with Host(timing=clock.timing) as host, asyncio.timeout(20):
        user = host.user(f"{site.url}/mcp", "office", site.token("office"))
        lists = user.watch()
        assert "write_todo" not in names(await anext(lists))

        site.write("builderhelp.toml", "")
        assert {"write_todo", "delete_project"} <= set(names(await anext(lists)))

        policy = (site.folder / "policies/roles.toml").read_text()
        site.write("policies/roles.toml", policy.replace('    "checklist:delete",\n', ""))
        narrowed = names(await anext(lists))
        assert "write_todo" in narrowed
        assert "delete_project" not in narrowed
        await lists.aclose()
