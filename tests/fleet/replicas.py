"""A site served by `builderhelp serve` processes, each with a folder of its own."""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import httpx2

from builderhelp.testing import Agent, ScratchSite

BUILDERHELP = Path(sys.executable).with_name("builderhelp")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


class Replica:
    def __init__(self, folder, environment, http):
        self.folder = folder
        self.environment = environment
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.log = folder.with_name(f"{folder.name}-{self.port}.log")
        self.process = None
        self.http = http

    def start(self):
        outside = {name: value for name, value in os.environ.items() if not name.startswith("BUILDERHELP_")}
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                [BUILDERHELP, "serve", "--site", self.folder, "--port", str(self.port)],
                env=outside | self.environment,
                stdout=log,
                stderr=log,
            )
        return self

    def readiness(self):
        with suppress(httpx2.TransportError):
            return self.http.get(f"{self.url}/readyz").json()["status"]

    def wait_until_ready(self):
        deadline = time.monotonic() + 120
        while self.readiness() != "ok":
            assert self.process.poll() is None and time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.05)
        return self

    def drain(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        if self.process is not None:
            self.process.kill()
            self.process.wait(60)

    def agent(self, token):
        return Agent(f"{self.url}/mcp", token, self.http)


class Fleet(ScratchSite):
    """Its own folder is the office, where commands run. Without a URL, the replicas share that folder."""

    def __init__(self, folder, database_url, **environment):
        self.replicas = []
        self.is_shared = bool(database_url)
        environment["BUILDERHELP_DATABASE_URL"] = database_url
        super().__init__(folder, {"BUILDERHELP_SECRET_KEY": secrets.token_urlsafe(32), **environment})

    def add_replica(self, **environment):
        """With the office's files as they are now."""
        folder = self.folder
        if self.is_shared:
            folder = folder.with_name(f"{folder.name}-replica{len(self.replicas)}")
            shutil.copytree(self.folder, folder, ignore=shutil.ignore_patterns("data"))
        replica = Replica(folder, self.environment | environment, self.http)
        self.replicas.append(replica)
        self._stack.callback(replica.kill)
        return replica.start()

    def start(self, count):
        return [replica.wait_until_ready() for replica in [self.add_replica() for _ in range(count)]]

    def metrics(self, replica=None):
        """Each sample's value, by its name and labels as they are printed."""
        token = self.token("admin", scopes=["site:monitor"])
        url = (replica or self.replicas[0]).url
        text = (
            self.http.get(f"{url}/metrics", headers={"Authorization": f"Bearer {token}"})
            .raise_for_status()
            .text
        )
        samples = (line.rpartition(" ") for line in text.splitlines() if not line.startswith("#"))
        return {name.removeprefix("builderhelp_"): float(value) for name, _, value in samples}
