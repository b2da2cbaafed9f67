"""`refresh_every`."""

import asyncio
import json
import time

import pytest

from builderhelp.site.folder import find_site
from builderhelp.store.activity.refreshes import claim
from builderhelp.testing import CommandFailed
from tests.fleet.replicas import Fleet

HOUR = 3600


def until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.25)


def refreshes(site):
    return sum(record["name"] == "refresh" for record in json.loads(site.run("audit", "--json")))


def refresh_hourly(site):
    site.write("builderhelp.toml", f'refresh_every = "1h"\n{(site.folder / "builderhelp.toml").read_text()}')


def add_stages(site):
    site.add_rows("stages", [{"parcel": "1", "stage": "Framing"}], "--scope=property:read")
    return site.write("../stages.csv", "parcel,stage\n1,Drywall\n")


async def test_of_many_who_ask_one_gets_each_turn(site):
    folder = find_site(site.folder)
    async with folder.open_store() as one, folder.open_store() as other:
        for now, turns in ((HOUR, 1), (2 * HOUR - 1, 0), (2 * HOUR, 1)):
            claims = await asyncio.gather(*(claim(store.activity, now, HOUR) for store in [one, other] * 3))
            assert sum(claims) == turns


def test_a_bad_length_of_time_is_refused(site):
    for every in ("nightly", "0s"):
        site.write("builderhelp.toml", f'refresh_every = "{every}"')
        with pytest.raises(CommandFailed, match=r"builderhelp.toml:1: "):
            site.run("check")


@pytest.mark.slow
def test_a_running_server_refreshes_at_once_and_again_when_it_is_due(site):
    file, office = add_stages(site), site.agent("office")
    refresh_hourly(site)
    until(lambda: refreshes(site) == 1)
    assert office.call("get_stages", parcel_id="test:1")["rows"][0]["stage"] == "Drywall"
    file.unlink()
    site.seconds_ahead = HOUR + 1
    until(lambda: "stages: Failed" in site.run("source", "list"))


@pytest.mark.slow
def test_a_refresh_that_hangs_is_stopped_and_shown(site, limited):
    refresh_hourly(site)
    served = limited(site, refresh_seconds=0.01)
    assert served.url
    until(lambda: "the refresh: Failed. It was stopped" in site.run("source", "list"))


@pytest.mark.slow
@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_one_of_several_replicas_refreshes_for_all(tmp_path, request, store):
    url = request.getfixturevalue("postgres").new_database() if store == "postgres" else ""
    with Fleet(tmp_path / "acme", url) as fleet:
        add_stages(fleet)
        refresh_hourly(fleet)
        replicas, token = fleet.start(2), fleet.token("office")

        def logs():
            return "".join(replica.log.read_text() for replica in replicas)

        until(lambda: "refresh finished" in logs())
        for replica in replicas:
            until(lambda: "Drywall" in str(replica.agent(token).call("get_stages", parcel_id="test:1")))  # noqa: B023
            replica.drain()
        assert refreshes(fleet) == logs().count("refresh finished") == 1
        assert "passed over" not in logs()
