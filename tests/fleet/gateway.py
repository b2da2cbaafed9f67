"""Real nginx on the files in docker/. Only the addresses and names in a site's file are changed."""

import json
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from builderhelp.testing import Agent
from tests.fleet.replicas import free_port
from tests.mcp.wire import eventually

DOCKER = Path(__file__).parents[2] / "docker"
NAMES = {"acme": "127.0.0.1", "birch": "localhost"}  # in Host headers; connections go to 127.0.0.1


def program(name):
    return (
        shutil.which(name) or shutil.which(name, path="/usr/sbin") or pytest.skip(f"{name} is not installed")
    )


class Gateway:
    def __init__(self, folder):
        self._nginx = program("nginx")
        self.folder = folder
        self.port = free_port()
        for name in ("sites", "tls"):
            (folder / name).mkdir(parents=True)
        for name in ("nginx.conf", "routes.conf"):
            shutil.copy(DOCKER / name, folder)
        request = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test"
        files = "-addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out certificate.pem"
        command = [program("openssl"), *request.split(), *files.split()]
        subprocess.run(command, cwd=folder / "tls", check=True, capture_output=True)
        self.tls = ssl.create_default_context(cafile=folder / "tls/certificate.pem")
        self.url = f"https://127.0.0.1:{self.port}"

    def host(self, site):
        return f"{NAMES[site]}:{self.port}"

    def add_site(self, site, **pools):
        text = (DOCKER / "sites/builderhelp.conf").read_text()
        for pool, replicas in pools.items():
            block = re.search(rf"upstream builderhelp-{pool} \{{.*?\}}", text, re.S)[0]
            lines = re.findall(r" *server replica\d:8000.*\n", block)
            servers = (lines[0].replace("replica1:8000", f"127.0.0.1:{one.port}") for one in replicas)
            text = text.replace(block, block.replace("".join(lines), "".join(servers)))
        assert "replica1" not in text
        text = text.replace("listen 8443", f"listen 127.0.0.1:{self.port}").replace("builderhelp", site)
        (self.folder / f"sites/{site}.conf").write_text(text.replace("records.example.com", NAMES[site]))

    @contextmanager
    def running(self):
        errors = self.folder / "errors.log"
        with (self.folder / "access.log").open("ab") as log, errors.open("ab") as error_log:
            command = [self._nginx, "-e", "stderr", "-p", self.folder, "-c", self.folder / "nginx.conf"]
            process = subprocess.Popen(command, stdout=log, stderr=error_log)

        def is_listening():
            assert process.poll() is None, errors.read_text()
            with socket.socket() as probe:
                return probe.connect_ex(("127.0.0.1", self.port)) == 0

        try:
            eventually(is_listening)
            yield self
        finally:
            process.terminate()
            process.wait(60)

    def http(self, site, client=httpx2.Client):
        return client(
            base_url=self.url, headers={"Host": self.host(site)}, verify=self.tls, trust_env=False, timeout=30
        )

    def agent(self, http, token):
        return Agent(f"{self.url}/mcp", token, http)

    def requests(self):
        """Its log, which it writes out once a second."""
        return [json.loads(line) for line in (self.folder / "access.log").read_text().split("\n")[:-1]]
