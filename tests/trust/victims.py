"""Work that a child process does until it is killed. It reports each write that was acknowledged to it."""

import itertools
import multiprocessing
import os
import signal
import sys
import threading

from sqlalchemy import Engine, event

from builderhelp.testing import ScratchSite
from tests.trust.filling import refresh

ROWS = 1500
_WRITES = 4

# Forked from a process that has done the imports, since they take longer than the work.
_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    [__name__, "alembic.script", "builderhelp.oauth.server", "builderhelp.cli.imports"]
)


def memo_of(version):
    """The label changes with the rows, so a mix of two imports would show."""
    return f"{'cost' if version % 2 else 'price'} {version}"


def importing(site, begin, acknowledge, version, counted_from):
    rows = [{"parcel": number, "memo": memo_of(version)} for number in range(1, ROWS + 1)]
    begin(counted_from)
    site.add_rows("memos", rows, "--scope", "property:read", "--label", f"memo={memo_of(version).split()[0]}")
    acknowledge(version)


def writing_todos(site, begin, acknowledge, token, project, round):
    agent = site.agent_with(token)
    begin()
    for number in range(_WRITES):
        agent.call("write_todo", project_id=project, title=f"{round}.{number}")
        acknowledge(f"{round}.{number}")


def refreshing(site, begin, acknowledge, token, client):
    url = site.url
    begin()
    for _ in range(_WRITES):
        token = refresh(site.http, url, token, client).json()["refresh_token"]
        acknowledge(token)


def migrating(site, begin, acknowledge):
    begin()
    site.run("customer", "add", "late")
    acknowledge("late")


def _run(work, folder, arguments, point, delay, pipe):
    steps, awaited = itertools.count(), []

    def step(*details):
        if awaited and not any(isinstance(one, str) and one.startswith(awaited[0]) for one in details):
            return
        awaited.clear()
        if next(steps) == point:
            # The delay lets it fall inside a statement or a commit, and not only between them.
            kill = threading.Timer(delay, os.kill, (os.getpid(), signal.SIGKILL))
            kill.start()
            if not delay:
                kill.join()

    def begin(statement=None):
        awaited.extend(filter(None, [statement]))
        for moment in ("before_cursor_execute", "after_cursor_execute", "commit"):
            event.listen(Engine, moment, step)
        sys.addaudithook(lambda name, _: name in ("os.rename", "os.remove") and step())

    work(ScratchSite(folder), begin, pipe.send, *arguments)
    if point is None:
        pipe.send(next(steps))
    os.kill(os.getpid(), signal.SIGKILL)


def killed(work, folder, *arguments, point=None, delay=0.0):
    """What was acknowledged before the kill at that step. With no `point`, the number of steps follows."""
    reader, writer = _context.Pipe(duplex=False)
    child = _context.Process(target=_run, args=(work, folder, arguments, point, delay, writer))
    child.start()
    child.join(120)
    status = child.exitcode
    child.kill()
    assert status == -signal.SIGKILL
    acknowledged = []
    while reader.poll():
        acknowledged.append(reader.recv())
    return acknowledged
