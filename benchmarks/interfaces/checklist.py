"""Tick's writes, over HTTP and over stdio."""

import subprocess
import tempfile
from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from benchmarks import BenchmarkError
from benchmarks.interfaces.timing import Bench, Timing
from benchmarks.processes import Server, environment, pinned
from benchmarks.site import BUILDERHELP
from benchmarks.workloads import Request, tool_call

_MOST_PROJECTS = 150


def _edits(bench: Bench, place: str, ask: Callable[[Request], Any]) -> Iterator[Timing]:
    projects: list[str] = []
    todos: list[dict[str, str]] = []

    def create(step: int) -> None:
        projects.append(ask(tool_call("create_project", title=f"Invented {step}"))["project_id"])

    def add(step: int) -> None:
        project = projects[step % len(projects)]
        todo = ask(tool_call("write_todo", project_id=project, title=f"Invented {step}"))
        todos.append({"project_id": project, "todo_id": todo["todo_id"]})

    def edit(step: int) -> None:
        ask(tool_call("write_todo", **todos[step % len(todos)], notes=f"Invented {step}"))

    def read(step: int) -> None:
        ask(tool_call("list_todos", project_id=projects[step % len(projects)]))

    yield bench.time(f"create_project, {place}", create, _MOST_PROJECTS)
    yield bench.time(f"write_todo, a new one, {place}", add)
    yield bench.time(f"write_todo, an edit, {place}", edit)
    yield bench.time(f"list_todos, {place}", read)
    yield bench.time(
        f"delete_todo, {place}", lambda step: ask(tool_call("delete_todo", **todos[step])), len(todos)
    )


def measure(bench: Bench) -> Iterator[Timing]:
    yield from _edits(bench, "HTTP", lambda request: bench.ask(request, bench.site.staff))

    command = pinned([BUILDERHELP, "tick", "--data", bench.site.folder / "tick"], bench.plan.core)
    pipe = subprocess.PIPE
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(
            command, env=environment({}), stdin=pipe, stdout=pipe, stderr=log, start_new_session=True
        ) as process,
    ):
        tick = Server("Tick", 0, process.pid, log)

        def ask(request: Request) -> Any:
            assert process.stdin and process.stdout
            process.stdin.write(f"{request.body()}\n".encode())
            process.stdin.flush()
            line = process.stdout.readline()
            if b'"structuredContent"' not in line:
                raise BenchmarkError(f"Tick answered {line[:600]!r}.\n{tick.last_words()}")
            return msgspec.json.decode(line)["result"]["structuredContent"]

        ask(tool_call("list_projects"))
        yield from _edits(msgspec.structs.replace(bench, server=tick), "stdio", ask)
