"""What a source covers once a parcel has been renamed out of its jurisdiction."""

import json
import sqlite3
from contextlib import closing

import pytest

from builderhelp.testing import ScratchSite

PUBLIC = "--scope=property:read"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("coverage") / "site") as site:
        with closing(sqlite3.connect(site.folder / "county.db")) as county, county:
            county.execute("CREATE TABLE permits AS SELECT '1' AS parcel, 'Deck' AS work")
        site.write(
            "sources/permits.toml",
            'driver = "sql"\nurl = "sqlite:///county.db"\ntable = "permits"\nparcel = "parcel"\n'
            'jurisdiction = "county"\nscope = "property:read"\nfields = ["work"]',
        )
        lots = [{"parcel": "1", "job": "1"}, {"parcel": "3", "job": "3"}, {"parcel": "", "job": "7"}]
        site.add_rows("lots", lots, PUBLIC, "--job=job", jurisdiction="county")
        for name, place in (("a_zoning", "county"), ("b_zoning", "city"), ("c_zoning", "county")):
            rows = [{"parcel": "1" if place == "county" else "8", "zone": name}]
            site.add_rows(name, rows, PUBLIC, "--section=zoning", jurisdiction=place)
        site.add_customer("ann", "county:1", "county:2", "county:3", "city:9", "job:8", "town:9")
        for old, new in (("county:1", "town:1"), ("county:2", "city:2"), ("county:3", "city:3")):
            site.run("parcel", "rename", old, new)
        yield site


def packet(site, parcel):
    return site.agent("homeowner", "ann").call("get_owner_packet", parcel_id=parcel)["sections"]


@pytest.mark.parametrize(
    ("parcel", "lots", "permits", "zoning"),
    [
        ("town:1", "ok", "ok", "ok"),
        ("town:9", "not_covered", "not_covered", "not_covered"),
        ("city:2", "empty", "empty", "empty"),
        ("city:9", "not_covered", "not_covered", "empty"),
        ("job:8", "empty", "not_covered", "not_covered"),
    ],
)
def test_source_covers_a_renamed_parcel_and_not_its_new_neighbours(site, parcel, lots, permits, zoning):
    sections = packet(site, parcel)
    statuses = [
        (name, sections[name]["status"]) for name in sections if name in ("lots", "permits", "zoning")
    ]
    assert statuses == [("lots", lots), ("permits", permits), ("zoning", zoning)]
    assert site.agent("office").call("get_lots", parcel_id=parcel)["status"] == lots


def test_source_is_listed_under_the_jurisdictions_that_it_covers_whole(site):
    listed = {one["name"]: one["jurisdictions"] for one in json.loads(site.run("source", "list", "--json"))}
    assert (listed["lots"], listed["permits"]) == (["county", "job"], ["county"])


def test_neighbours_section_is_that_of_its_own_sources_alone(site):
    site.run("parcel", "rename", "town:1", "city:1")
    assert packet(site, "city:9")["zoning"]["source"] == "b_zoning"
    assert [row["zone"] for row in packet(site, "city:1")["zoning"]["rows"]] == ["a_zoning", "c_zoning"]


def test_rows_that_a_rename_moved_outlast_its_alias(site):
    site.run("parcel", "alias", "county:3", "--remove")
    assert packet(site, "city:3")["lots"]["status"] == "ok"
