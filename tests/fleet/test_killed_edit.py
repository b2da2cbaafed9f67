"""A checklist edit of several steps goes on at another server after `kill -9`."""

import json
import socket

import pytest

from tests.fleet.replicas import Fleet
from tests.mcp.wire import eventually, headers_of, message, plugin

# Stops inside Tick's own transaction, after the todo is written and before the commit.
STALLS = plugin("""
    import os
    from builderhelp.plugins.tick import todos

    add = todos._add

    async def add_and_stall(database, project_id, given):
        rows = await add(database, project_id, given)
        if given["title"] == "Half done" and (mark := os.environ.get("STALL_MARK")):
            pathlib.Path(mark).touch()
            await asyncio.sleep(60)
        return rows

    todos._add = add_and_stall
""")


def send_unheard(replica, token, **arguments):
    """Sends a write_todo whose answer is never read."""
    body = json.dumps(message("tools/call", name="write_todo", arguments=arguments))
    headers = headers_of(token, "tools/call", "write_todo") | {
        "Host": "localhost",
        "Content-Length": len(body),
    }
    lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
    connection = socket.create_connection(("127.0.0.1", replica.port))
    connection.sendall(f"POST /mcp HTTP/1.1\r\n{lines}\r\n{body}".encode())
    return connection


@pytest.mark.slow
@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_each_write_lands_once_on_the_named_project(tmp_path, request, store):
    url = request.getfixturevalue("postgres_url") if store == "postgres" else ""
    with Fleet(tmp_path / "acme", url) as fleet:
        mark = tmp_path / "stalled"
        fleet.write("plugins/stalls.py", STALLS)
        doomed, other = fleet.add_replica(STALL_MARK=str(mark)), fleet.add_replica()
        token = fleet.token("office")
        first, second = doomed.wait_until_ready().agent(token), other.wait_until_ready().agent(token)

        project = first.call("create_project", title="Lot 14", idempotency_key="project")["project_id"]
        newer = first.call("create_project", title="Lot 15")["project_id"]

        def step(title):
            return {"project_id": project, "title": title, "idempotency_key": title}

        def listed(project_id):
            todos = second.call("list_todos", project_id=project_id)["todos"]
            return [(todo["title"], todo["done"], todo["version"]) for todo in todos]

        acknowledged = first.call("write_todo", **step("Acknowledged"))
        with send_unheard(doomed, token, **step("Answer lost")):
            eventually(lambda: len(listed(project)) == 2)
            with send_unheard(doomed, token, **step("Half done")):
                eventually(mark.exists)
                doomed.kill()
        assert listed(project) == [("Acknowledged", False, 1), ("Answer lost", False, 1)]

        # The agent cannot tell what landed, so it repeats every step.
        assert (
            second.call("create_project", title="Lot 14", idempotency_key="project")["project_id"] == project
        )
        assert second.call("write_todo", **step("Acknowledged")) == acknowledged
        for title in ("Answer lost", "Half done", "Never sent"):
            second.call("write_todo", **step(title))
        second.call("write_todo", project_id=project, todo_id=acknowledged["todo_id"], version=1, done=True)

        assert listed(project) == [
            ("Acknowledged", True, 2),
            ("Answer lost", False, 1),
            ("Half done", False, 1),
            ("Never sent", False, 1),
        ]
        assert listed(newer) == []
        assert len(second.call("list_projects")["projects"]) == 2
