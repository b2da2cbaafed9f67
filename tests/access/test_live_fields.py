"""A live source's hidden values show neither as text nor through the order of its rows."""

import sqlite3
from contextlib import closing

import pytest

from builderhelp.testing import ScratchSite

AMOUNTS = ["$4.50/sf", "~$90", "300 € each", "USD 12 a day", '[{"name":"tile","cost":450}]', '{"paid": "$5"}']
WORDS = ["included", "2 coats", "[draft] plan 2", '["oak","ash"]', "007"]


def serve(site, name, columns, rows, fields, extra=""):
    with closing(sqlite3.connect(site.folder / f"{name}.db")) as database, database:
        database.execute(f"CREATE TABLE items (pin, {columns})")
        database.executemany(f"INSERT INTO items VALUES ('1'{', ?' * len(rows[0])})", rows)
    site.write(
        f"sources/{name}.toml",
        f'driver = "sql"\nurl = "sqlite:///{name}.db"\ntable = "items"\njurisdiction = "test"\n'
        f'parcel = "pin"\nscope = "selections:read"\nrows = "parcel"\nfields = {fields}\n{extra}',
    )


def values(site, role, name, field):
    rows = site.agent(role, "ames").call(f"get_{name}", parcel_id="1")["rows"]
    return [row[field] for row in rows if field in row]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("live_fields") / "site") as site:
        site.add_customer("ames", "test:1")
        yield site


def test_an_unlabelled_amount_written_as_text_counts_as_cost(site):
    serve(site, "extras", "extra", [(text,) for text in AMOUNTS + WORDS], ["extra"])
    assert set(values(site, "homeowner", "extras", "extra")) == set(WORDS)
    assert set(values(site, "finance", "extras", "extra")) == {*AMOUNTS, *WORDS}


def test_a_table_without_a_key_is_not_ranked_by_a_hidden_cost(site):
    ranked = [f"item {cost}" for cost in range(10, 30)]
    serve(site, "bids", "cost, item", [(int(item[5:]), item) for item in ranked], ["cost", "item"])
    served = values(site, "homeowner", "bids", "item")
    assert sorted(served) == ranked
    assert served not in (ranked, ranked[::-1])
