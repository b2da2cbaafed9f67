"""The builder's own homes come first, and a record's number finds its home."""

import pytest

from builderhelp.testing import ScratchSite
from tests.engine.search.test_finding import found, pages


@pytest.fixture(scope="module")
def county(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("county") / "site") as site:
        parcels = [{"parcel": f"{n}", "address": f"{n} Long Way"} for n in range(100, 300)]
        site.add_rows("property", parcels, "--scope=property:read")
        jobs = [{"parcel": f"{n}", "plan": "Aspen"} for n in range(200, 270)]
        site.add_rows("job", jobs, "--scope=property:read")
        site.add_rows("notes", [{"parcel": "1042", "plan": "Birch"}], jurisdiction="job")
        permits = [{"parcel": f"{n}", "Permit No": "MASTER-7"} for n in range(100, 125)]
        permits += [{"parcel": "150", "Permit No": "B26-00417"}, {"parcel": "151", "Permit No": "1024"}]
        site.add_rows("permits", permits, "--scope=permits:read")
        claims = [
            {"parcel": "299", "who": "ann", "Claim #": "W-1024", "Serial Number": "RH 4471 A9"},
            {"parcel": "299", "who": "bob", "Claim #": "W-2048", "Serial Number": "RH 5000"},
        ]
        site.add_rows(
            "claims", claims, "--scope=warranty:read", "--customer=who", "--label=Serial Number=staff"
        )
        site.add_customer("ann", "test:299")
        yield site


def test_homes_with_a_job_or_a_customer_are_listed_before_the_countys_others(county):
    office = county.agent("admin")
    own = ["job:1042", *(f"test:{n}" for n in (*range(200, 270), 299))]
    others = [f"test:{n}" for n in range(100, 300) if f"test:{n}" not in own]
    assert [match["parcel_id"] for match in pages(office)] == own + others
    first = office.call("find_parcels")
    assert "note" not in first
    assert "end with test:299" in office.call("find_parcels", cursor=first["next_cursor"])["note"]


@pytest.mark.parametrize(
    ("query", "parcels"),
    [
        ("W-1024", ["299"]),
        ("claim w1024", ["299"]),
        ("Permit #B26-00417", ["150"]),
        ("permit 1024", ["151"]),
        ("claim 1024", []),
        ("serial number rh4471a9", ["299"]),
        ("S/N RH 4471 A9", ["299"]),
        ("W-1025", []),
        ("master 7", [f"{n}" for n in range(100, 125)]),
    ],
)
def test_a_permit_claim_or_serial_number_finds_its_home(county, query, parcels):
    assert found(county.agent("admin"), query) == parcels


def test_a_number_finds_nothing_in_a_row_a_field_or_a_parcel_that_is_hidden(county):
    ann = county.agent("homeowner", "ann")
    assert ann.call("find_parcels", query="W-1024")["parcels"][0]["fields"]["claim"] == "W-1024"
    assert [found(ann, query) for query in ("W-2048", "RH 4471 A9", "B26-00417")] == [[], [], []]
