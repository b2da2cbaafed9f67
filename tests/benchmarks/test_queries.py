import json

import pytest
from click.testing import CliRunner

from benchmarks.__main__ import main
from benchmarks.queries.questions import BESIDE_SQLITE, QUESTIONS


@pytest.mark.slow
def test_every_query_is_held_against_a_goal():
    options = ["--homes=100", "--rows=300", "--county-rows=1000", "--rounds=1", "--no-pin", "--json"]

    # Measuring raises if a query finds nothing, or other totals than SQLite does.
    printed = CliRunner().invoke(main, ["queries", *options], catch_exceptions=False).stdout

    goals = [verdict["goal"] for verdict in json.loads(printed)["verdicts"] if verdict["goal"]]
    assert len(goals) == len(BESIDE_SQLITE) + len(QUESTIONS) + 2
