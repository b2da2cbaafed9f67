import json

import pytest
from click.testing import CliRunner

from benchmarks.__main__ import main
from benchmarks.audit.searches import SEARCHES


@pytest.mark.slow
def test_searches_are_timed_on_the_dashboard_and_as_commands(monkeypatch):
    # One that finds the oldest call and one that finds none: each command takes a while to start.
    monkeypatch.setattr("benchmarks.audit.searches.SEARCHES", SEARCHES[5:7])
    options = ["--records=1000", "--parcels=20", "--paces=quiet", "--rounds=1", "--no-pin", "--json"]

    # Measuring raises if a search finds calls where it should not, or none where it should.
    printed = CliRunner().invoke(main, ["audit", *options], catch_exceptions=False).stdout

    assert {
        "quiet: dashboard, a parcel in the oldest call alone",
        "quiet: builderhelp audit, no match: a subject",
        "quiet: builderhelp report",
    } <= {verdict["subject"] for verdict in json.loads(printed)["verdicts"]}
