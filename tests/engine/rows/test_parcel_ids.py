"""From an id as typed to one parcel in reach."""

import pytest

from builderhelp.testing import ScratchSite

SCOPE = "--scope=property:read"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("resolving") / "site") as site:
        north = [{"parcel": id, "zone": "N"} for id in ("7", "010", "10")]
        south = [{"parcel": id, "zone": "S"} for id in ("7", "12-a.5")]
        site.add_rows("lots", north, SCOPE, jurisdiction="north")
        rules = ["--id-rule=drop-punctuation", "--id-rule=upper"]
        site.add_rows("plots", south, SCOPE, *rules, jurisdiction="south")
        site.add_customer("ames", "north:7", "job:55")
        yield site


@pytest.fixture(scope="module")
def office(site):
    return site.agent("office")


@pytest.mark.parametrize(
    ("typed", "id"),
    [
        ("north:010", "north:010"),
        ("010", "north:010"),
        ("10", "north:10"),
        (" North: 10 ", "north:10"),
        ("south:12-a.5", "south:12A5"),
        ("12 A-5", "south:12A5"),
        ("55", "job:55"),
    ],
)
def test_id_is_found_as_people_type_it(office, typed, id):
    assert office.call("get_owner_packet", parcel_id=typed)["parcel_id"] == id


def test_bare_id_that_names_two_parcels_lists_them(office):
    assert "north:7, south:7. Call again" in office.error("get_owner_packet", parcel_id="7")


def test_bare_id_is_looked_for_within_reach_alone(site):
    owner = site.agent("homeowner", "ames")
    assert owner.call("get_owner_packet", parcel_id="7")["parcel_id"] == "north:7"
    neighbour, unknown = (owner.error("get_owner_packet", parcel_id=id) for id in ("south:7", "south:8"))
    assert neighbour.replace("south:7", "south:8") == unknown


@pytest.mark.parametrize("typed", ["west:7", "north:", ":", " ", "%", "north:7\0", "a\0:7", "7' OR '1'='1"])
def test_id_that_names_nothing_points_to_the_search(office, typed):
    assert "find_parcels" in office.error("get_owner_packet", parcel_id=typed)


def test_section_with_no_source_for_the_place_is_not_covered_rather_than_empty(office):
    sections = office.call("get_owner_packet", parcel_id="south:7")["sections"]
    assert (sections["lots"]["status"], sections["plots"]["status"]) == ("not_covered", "ok")
