"""Rows and files that a back end still holds under the id that a parcel had before its rename."""

import sqlite3
from contextlib import closing

import pytest

from builderhelp.testing import ScratchSite

DRAWS = [
    ("job:1042", "ann", "Slab", "2024-01-01"),
    ("job:1042", "bob", "Another buyer's deposit", "2023-12-01"),
    ("job:7", "ann", "Lot hold", "2024-03-01"),
    ("test:1", "ann", "Frame", "2024-02-01"),
    ("test:old", "cy", "Roof", "2024-04-01"),
]
PERMITS = [("1", "Own"), ("1042", "Filed as 1042"), ("50", "Respelled")]
FILES = {
    "job/1042/shared/plan.txt": "The first plan",
    "job/1042/shared/soil #1.txt": "Clay",
    "job/1042/customers/bob/contract.txt": "Bob's",
    "test/1/shared/plan.txt": "The second plan",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("renames") / "site") as site:
        with closing(sqlite3.connect(site.folder / "erp.db")) as erp, erp:
            erp.execute("CREATE TABLE draws (parcel TEXT, buyer TEXT, stage TEXT, paid DATE)")
            erp.executemany("INSERT INTO draws VALUES (?, ?, ?, ?)", DRAWS)
            erp.execute("CREATE TABLE permits (parcel TEXT, work TEXT)")
            erp.executemany("INSERT INTO permits VALUES (?, ?)", PERMITS)
        sql = 'driver = "sql"\nurl = "sqlite:///erp.db"\nparcel = "parcel"\nfresh_for = "1h"\n'
        site.write(
            "sources/draws.toml",
            f'{sql}table = "draws"\nfull_ids = true\nscope = "finance:read"\ncustomer = "buyer"\n'
            'fields = ["stage", "paid"]',
        )
        permits = f'{sql}table = "permits"\nscope = "permits:read"\nfields = ["work"]\n'
        site.write("sources/permits.toml", f'{permits}jurisdiction = "test"\nask_as = ["drop-punctuation"]')
        site.write("sources/by_job.toml", f'{permits}jurisdiction = "job"')
        site.write(
            "sources/documents.toml",
            'driver = "documents"\nfolder = "files"\nfull_ids = true\nscope = "documents:read"',
        )
        for name, text in FILES.items():
            site.write(f"files/{name}", text)
        site.add_customer("ann", "job:1042", "job:7", "test:1")
        site.add_customer("cy", "test:old", "test:5-0")
        assert column(site.agent("homeowner", "ann"), "draws", "stage") == ["Frame"]  # and now it is cached
        for old, new in (("job:1042", "test:9"), ("test:9", "test:1"), ("job:7", "test:1")):
            site.run("parcel", "rename", old, new)
        yield site


@pytest.fixture(scope="module")
def ann(site):
    return site.agent("homeowner", "ann")


def column(agent, section, field, parcel="test:1"):
    return [row[field] for row in agent.call(f"get_{section}", parcel_id=parcel)["rows"]]


def read(agent, uri):
    answer = agent.post("resources/read", uri=uri).json()
    return answer["result"]["contents"][0]["text"] if "result" in answer else None


@pytest.mark.parametrize("typed", ["test:1", "job:1042"])
def test_rows_under_every_earlier_id_follow_at_once_and_newest_first(ann, typed):
    assert column(ann, "draws", "stage", typed) == ["Lot hold", "Frame", "Slab"]


def test_a_source_is_asked_only_for_ids_of_its_own_jurisdiction(ann):
    assert column(ann, "permits", "work") == ["Own"]
    assert column(ann, "by_job", "work") == ["Filed as 1042"]


def test_two_ids_that_a_source_spells_alike_give_its_rows_once(site):
    site.run("parcel", "rename", "test:5-0", "test:50")
    assert column(site.agent("homeowner", "cy"), "permits", "work", "test:50") == ["Respelled"]


def test_files_in_the_old_folder_are_listed_and_read_even_where_names_clash(ann):
    texts = [read(ann, uri) for uri in column(ann, "documents", "uri")]
    assert sorted(texts) == ["Clay", "The first plan", "The second plan"]


def test_a_link_from_before_the_rename_still_opens(ann):
    assert read(ann, "builderhelp://parcels/job:1042/documents/shared/soil%20%231.txt") == "Clay"


def test_old_files_are_for_those_who_would_see_them_under_the_new_id(site, ann):
    office, cy = site.agent("office"), site.agent("homeowner", "cy")
    uris = {read(office, uri): uri for uri in column(office, "documents", "uri")}
    assert read(ann, uris["Bob's"]) is None
    assert read(ann, "builderhelp://parcels/test:1/documents/customers/bob/contract.txt") is None
    assert read(cy, uris["Clay"]) is None


def test_rows_leave_the_old_id_until_its_alias_is_removed(site):
    site.run("parcel", "rename", "test:old", "test:new")
    site.run("customer", "unlink", "cy", "test:new")
    site.run("customer", "link", "cy", "test:old")
    cy = site.agent("homeowner", "cy")
    assert column(cy, "draws", "stage", "test:old") == []
    site.run("parcel", "alias", "test:old", "--remove")
    assert column(cy, "draws", "stage", "test:old") == ["Roof"]


def test_a_split_moves_no_rows(site):
    site.add_customer("di", "test:2")
    site.run("parcel", "alias", "test:1042", "test:2")
    assert column(site.agent("homeowner", "di"), "permits", "work", "test:2") == []
