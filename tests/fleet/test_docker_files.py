"""The files in docker/ that nginx does not read, through their own linters. No container is run."""

import os
import subprocess

import pytest

from tests.fleet.gateway import DOCKER, program

pytestmark = pytest.mark.slow


def passes(name, *arguments, **options):
    done = subprocess.run([program(name), *arguments], cwd=DOCKER, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_alerts_fire_on_their_faults_and_only_then():
    passes("promtool", "check", "config", "--syntax-only", "prometheus.yml")
    passes("promtool", "test", "rules", "alerts_test.yml")


def test_prometheus_finds_no_fault_in_the_metrics(site):
    site.agent("office").tools()
    response = site.http.get(
        f"{site.url}/metrics", headers={"Authorization": f"Bearer {site.token('admin')}"}
    )
    passes("promtool", "check", "metrics", input=response.raise_for_status().text)


def test_compose_file_is_valid():
    names = ("POSTGRES_PASSWORD", "BUILDERHELP_SECRET_KEY", "BUILDERHELP_PUBLIC_URL", "SITE")
    environment = os.environ | dict.fromkeys(names, "/invented")
    services = passes("docker-compose", "--file=compose.yml", "config", "--services", env=environment)
    assert sorted(services.split()) == ["gateway", "postgres", "replica1", "replica2"]
