"""The real commands as processes of their own, for what cannot be done to a thread: a kill, or a cap."""

import os
import re
import resource
import socket
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import httpx2

from tests.mcp.wire import eventually

COMMAND = [sys.executable, "-c", "from builderhelp.cli.main import main; main()"]


def start(site, *arguments, limits=(), **options):
    """`limits` are pairs such as `(RLIMIT_FSIZE, bytes)`. Only the soft one is set, so it can be lifted."""

    def limit():
        for kind, value in limits:
            resource.setrlimit(kind, (value, resource.getrlimit(kind)[1]))

    return subprocess.Popen(
        [*COMMAND, "--site", site.folder, *map(str, arguments)],
        env={**os.environ, **site.environment},
        preexec_fn=limit if limits else None,
        text=True,
        **options,
    )


def finished(site, *arguments, limits=(), seconds=60):
    """The exit status and stderr."""
    with start(site, *arguments, limits=limits, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE) as process:
        try:
            errors = process.communicate(timeout=seconds)[1]
        finally:
            process.kill()
    return process.returncode, errors


class Served:
    def __init__(self, process, url, log):
        self.process, self.url, self.log = process, url, log

    def megabytes(self, measure="RssAnon"):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(rf"{measure}:\s+(\d+)", status)[1]) / 1024

    def open_files(self):
        return len(os.listdir(f"/proc/{self.process.pid}/fd"))


@contextmanager
def serving(site, limits=()):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    url, log = f"http://127.0.0.1:{port}", site.folder.parent / "server.log"

    def is_ready():
        assert process.poll() is None, log.read_text()
        try:
            return site.http.get(f"{url}/readyz").is_success
        except httpx2.TransportError:
            return False

    with (
        log.open("w") as stream,
        start(site, "serve", "--port", port, limits=limits, stderr=stream) as process,
    ):
        try:
            eventually(is_ready)
            yield Served(process, url, log)
        finally:
            process.kill()


def files_holding(words, *folders):
    """By another process: closing a database's file here would drop the locks of this one's server."""
    patterns = [f"--regexp={word}" for word in words]
    found = subprocess.run(["grep", "-rilaF", *patterns, *folders], capture_output=True, text=True)
    assert found.returncode < 2, found.stderr
    return found.stdout.split()
