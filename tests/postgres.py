"""A throwaway PostgreSQL for the test session. `postgres_url` is a new, empty database in it."""

import itertools
import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

_UNPRIVILEGED = 65534  # "nobody": PostgreSQL refuses to run as root


def find_programs():
    """The folder that holds initdb, or None."""
    folders = []
    if shutil.which("pg_config"):
        folders.append(
            subprocess.run(["pg_config", "--bindir"], capture_output=True, text=True).stdout.strip()
        )
    if initdb := shutil.which("initdb"):
        folders.append(Path(initdb).resolve().parent)
    folders += sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True)  # Debian keeps them off PATH
    return next((Path(folder) for folder in folders if Path(folder, "initdb").is_file()), None)


class Postgres:
    def __init__(self, programs, folder):
        self._programs = programs
        self._folder = folder
        self._names = (f"test_{number}" for number in itertools.count(1))
        self._process = None
        self._as_owner = {"cwd": folder}
        if os.geteuid() == 0:
            os.chown(folder, _UNPRIVILEGED, _UNPRIVILEGED)
            self._as_owner |= {"user": _UNPRIVILEGED, "group": _UNPRIVILEGED, "extra_groups": []}
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        options = ["--username=postgres", "--auth=trust", "--encoding=UTF8", "--no-locale", "--no-sync"]
        subprocess.run(
            [programs / "initdb", *options, "data"], check=True, capture_output=True, **self._as_owner
        )

    def start(self):
        settings = [
            "listen_addresses=127.0.0.1",
            "unix_socket_directories=",
            "fsync=off",
            f"port={self.port}",
        ]
        log = self._folder / "log"
        with log.open("ab") as stream:
            self._process = subprocess.Popen(
                [self._programs / "postgres", "-D", "data", *(f"--{setting}" for setting in settings)],
                stdout=stream,
                stderr=stream,
                **self._as_owner,
            )
        deadline = time.monotonic() + 60
        while subprocess.run(self._client("pg_isready"), capture_output=True).returncode:
            assert self._process.poll() is None and time.monotonic() < deadline, log.read_text()
            time.sleep(0.02)

    def stop(self):
        """Drops every connection. `start` brings it back on the same port, with its data."""
        if self._process is not None and self._process.poll() is None:
            self._process.send_signal(signal.SIGINT)
            self._process.wait(60)

    def new_database(self):
        name = next(self._names)
        self.run(self._url("postgres"), f"CREATE DATABASE {name}")
        return self._url(name)

    def run(self, url, sql):
        """What psql prints for `sql`: one line a row, with "|" between the values."""
        options = ["--no-psqlrc", "--quiet", "--no-align", "--tuples-only", "--set=ON_ERROR_STOP=1"]
        done = subprocess.run(
            [self._programs / "psql", *options, url], input=sql, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    def _url(self, database):
        return f"postgresql://postgres@127.0.0.1:{self.port}/{database}"

    def _client(self, program):
        return [self._programs / program, "--host=127.0.0.1", f"--port={self.port}", "--username=postgres"]


@contextmanager
def running_postgres(programs):
    # Not under pytest's own folder, which another user cannot enter.
    with tempfile.TemporaryDirectory(prefix="builderhelp-postgres-") as folder:
        server = Postgres(programs, Path(folder))
        try:
            server.start()
            yield server
        finally:
            server.stop()


@pytest.fixture(scope="session")
def postgres():
    programs = find_programs()
    if programs is None:
        pytest.skip("PostgreSQL is not installed: neither pg_config nor PATH leads to initdb")
    with running_postgres(programs) as server:
        yield server


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()
