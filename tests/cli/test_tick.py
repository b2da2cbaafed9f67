import json
import subprocess
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

BUILDERHELP = str(Path(sys.executable).with_name("builderhelp"))


async def test_a_list_made_by_a_modern_client_is_there_for_an_older_one(tmp_path):
    server = StdioServerParameters(command=BUILDERHELP, args=["tick", "--data", str(tmp_path)])
    async with Client(server) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} == {
            *("create_project", "list_projects", "delete_project", "restore_project"),
            *("write_todo", "list_todos", "delete_todo"),
        }
        project = (await client.call_tool("create_project", {"title": "Home"})).structured_content[
            "project_id"
        ]
        await client.call_tool("write_todo", {"project_id": project, "title": "Change the filter"})
    async with Client(server, mode="legacy") as client:
        listed = await client.call_tool("list_todos", {"project_id": project})
    assert [todo["title"] for todo in listed.structured_content["todos"]] == ["Change the filter"]


def test_bad_lines_get_errors_and_later_ones_are_still_answered(tmp_path):
    lines = [b"not json", b"", b"x" * (3 << 20), b'{"jsonrpc":"2.0","id":7,"method":"ping"}']
    done = subprocess.run(
        [BUILDERHELP, "tick", "--data", tmp_path], input=b"\n".join(lines), capture_output=True, check=True
    )
    replies = [json.loads(line) for line in done.stdout.splitlines()]
    assert [reply.get("error", {}).get("code") for reply in replies] == [-32700, -32600, None]
    assert replies[-1]["id"] == 7
