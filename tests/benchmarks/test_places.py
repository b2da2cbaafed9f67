import json

import pytest
from click.testing import CliRunner

from benchmarks.__main__ import main


@pytest.mark.slow
def test_outlines_are_held_against_three_goals(tmp_path):
    options = ["--outlines=1000", "--no-pin", f"--folder={tmp_path}", "--json"]

    # Measuring raises if a point finds another parcel, or the overlays do not cover a lot.
    printed = CliRunner().invoke(main, ["places", *options], catch_exceptions=False).stdout

    assert [one["goal"] for one in json.loads(printed)["verdicts"] if one["goal"]] == [
        "at most 2x",
        "at most 2x",
        "at most 3x",
    ]
