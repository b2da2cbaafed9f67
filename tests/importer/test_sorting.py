import json
import tempfile
from itertools import chain

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builderhelp.api.errors import SiteError
from builderhelp.importer import staging
from builderhelp.importer.staging import open_staging

keys = st.sampled_from(["t:1", "t:1 ", "t:10", "t:1\n2", "t:é", "t:\U0001f3e0", "t:z"])
days = st.sampled_from(["", "2023-12-31", "2024-01-02", "2024-01-02T09:30:00", "2024-01-02T09:30:00Z"])
batches = st.lists(st.lists(st.tuples(keys, days, st.sampled_from(["", "ames", "bo\nyd"]))), max_size=6)


@pytest.fixture(scope="module", autouse=True)
def tiny_runs():
    with pytest.MonkeyPatch.context() as patch:
        for name, value in {"RUN_CHARACTERS": 200, "_PIECE_CHARACTERS": 90, "_FEWEST_MERGED": 2}.items():
            patch.setattr(staging, name, value)
        yield


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(st.lists(st.tuples(st.sampled_from("ab"), st.lists(st.text("xyé\0", max_size=30)))))
def test_each_heap_comes_back_whole_and_in_order(additions):
    with tempfile.TemporaryFile() as file:
        sorter = staging.Sorter(file)
        for heap, lines in additions:
            sorter.add(heap, lines)
        for wanted in "aba":
            added = [line for heap, lines in additions if heap == wanted for line in lines]
            assert list(chain.from_iterable(sorter.in_order(wanted))) == sorted(added)


@settings(derandomize=True, max_examples=80, deadline=None, database=None)
@given(batches)
def test_rows_keep_their_customer_and_come_by_id_then_newest_first_then_as_in_the_file(batches):
    rows = []
    with open_staging() as staging:
        staging.add("t", ())
        for batch in batches:
            numbered = [(*row, number) for number, row in enumerate(batch, len(rows))]
            staging.add("t", [(*row, f'{{"n":{number}}}') for *row, number in numbered])
            rows += numbered
        stored = [
            (key, customer or "", row["n"])
            for blocks, _ in staging.blocks("t", 1)
            for _, key, _, customer, body in blocks
            for row in json.loads(body)
        ]
    rows.sort(key=lambda row: row[1], reverse=True)
    rows.sort(key=lambda row: row[0].encode())
    assert stored == [(key, customer, number) for key, _, customer, number in rows]


@pytest.mark.parametrize("row", [("t:\0", "", ""), ("t:1", "\0", ""), ("t:1", "", "\0"), ("t:1", "", "a\1b")])
def test_a_control_character_cannot_move_a_row_to_another_parcel_or_customer(row):
    with open_staging() as staging, pytest.raises(SiteError, match="control character"):
        staging.add("t", [(*row, "{}")])
