import pytest
from sqlalchemy import delete, select, update

from builderhelp.store import tables
from builderhelp.testing import ScratchSite

PUBLIC = ("--scope", "property:read")
HOMES = {
    "a": ("461", "EAST 178 STREET", ""),
    "b": ("111", "8TH AVE", ""),
    "c": ("412A", "SAMUEL ST", ""),
    "d": ("2915 A", "DAVIS AVE", ""),
    "e": ("1935-39", "CHESTNUT ST", ""),
    "f": ("208 1/2", "GOODALL ST", ""),
    "g": ("6", "MC KINLEY AVE", ""),
    "h": ("16", "LAKEVIEW DR", ""),
    "i": ("61-40", "62ND STREET", ""),
    "j": ("77", "ELM ST", "APT 2"),
    "k": ("5", "COUNTY ROAD 12", ""),
    "l": ("30", "N MAIN ST", ""),
    "m": ("30", "MAIN ST", ""),
    "n": ("44", "LITTLE HIGH ST", ""),
    "o": ("9", "STONE BRIDGE CT", ""),
}


@pytest.fixture(scope="module", params=["one column", "several columns"])
def agents(request, tmp_path_factory):
    """One who searches the index, and one whose parcels are read one by one."""
    rows = [
        {"parcel": parcel, "lot": "3" if parcel == "j" else "", "community": "Heron Ridge" * (parcel == "j")}
        | (
            {"address": " ".join(parts)}
            if request.param == "one column"
            else dict(zip(("loc_st_nbr", "loc_st_nam", "unit"), parts, strict=True))
        )
        for parcel, parts in HOMES.items()
    ]
    with ScratchSite(tmp_path_factory.mktemp("streets") / "site") as site:
        site.add_rows("property", rows, *PUBLIC)
        links = ["customer,name,parcel", *(f"C-1,Ida Quill,test:{parcel}" for parcel in HOMES)]
        site.run("customer", "import", site.write("links.csv", "\n".join(links)))
        yield site.agent("office"), site.agent("office", "C-1")


def answer(agent, query):
    page = agent.call("find_parcels", query=query)
    return "".join(match["parcel_id"].removeprefix("test:") for match in page["parcels"]), "note" in page


EXACT = {
    "a": ["461 E 178th St", "East 178th Street", "178th"],
    "b": ["111 8 Ave", "111 Eighth Avenue", "8 ave"],
    "c": ["412 A Samuel St", "412-A Samuel", "412 A", "412 Samuel St #A"],
    "d": ["2915A Davis Ave", "2915a"],
    "e": ["1937 Chestnut St", "1935 Chestnut", "1935-1939 Chestnut Street", "1935-39"],
    "f": ["208½ Goodall St", "208-1/2 Goodall", "208½"],
    "g": ["6 McKinley Ave", "McKinley"],
    "h": ["16 Lake View Dr", "16 Lake View", "Lake View Drive"],
    "i": ["61-40 62 St", "61-40"],
    "j": [
        "77 Elm St #2",
        "77 Elm St",
        "Elm St #2",
        "3 Heron Ridge",
        "Quill, 77 Elm St",
        "the house at 77 Elm",
    ],
    "k": ["5 CR 12", "5 County Rd. 12", "County Road 12"],
    "l": ["30 Main St North"],
    "m": ["30 Main Street"],
    "o": ["9 Stonebridge Court", "stonebridge"],
}
CLOSE = {
    "c": ["412 Samuel St", "412B Samuel St"],
    "e": ["1936 Chestnut St", "1937 Chesnut St"],
    "f": ["208 Goodall St"],
    "g": ["6 McKinly Ave"],
    "i": ["6140 62nd St"],
    "j": ["77 Elm St Apt 3", "77 Elm St #2, Exampleton, VA"],
    "n": ["44 High St"],
}


@pytest.mark.parametrize(("query", "parcel"), [(query, one) for one in EXACT for query in EXACT[one]])
def test_an_address_is_found_however_it_is_typed(agents, query, parcel):
    assert [answer(agent, query) for agent in agents] == [(parcel, False)] * 2


@pytest.mark.parametrize(("query", "parcel"), [(query, one) for one in CLOSE for query in CLOSE[one]])
def test_what_may_be_another_house_is_only_close(agents, query, parcel):
    assert [answer(agent, query) for agent in agents] == [(parcel, True)] * 2


@pytest.mark.parametrize(
    "query",
    [
        *(
            "2 Elm St",
            "2 Elm",
            "3 Elm St",
            "Quill 2 Elm St",
            "2 Goodall St",
            "1 Goodall St",
            "39 Chestnut St",
        ),
        *("1941 Chestnut St", "40-61", "40-61 62nd Street", "40 62nd St", "62 62nd St", "178 E 461st St"),
        *("12 County Road 5", "12 County Road", "County Road 5"),
    ],
)
def test_a_number_counts_only_in_its_own_place(agents, query):
    assert [answer(agent, query) for agent in agents] == [("", False)] * 2


def test_two_addresses_of_one_parcel_do_not_make_a_third(site):
    site.add_rows("permits", [{"parcel": "a", "address": one} for one in ("10 Elm St", "20 Oak St")], *PUBLIC)
    office = site.agent("office")
    assert answer(office, "20 Oak St") == ("a", False)
    assert answer(office, "10 Oak St") != ("a", False)


def test_a_town_tells_two_addresses_apart(site):
    rows = [{"parcel": town[0], "address": "5 Oak Ln", "city": town} for town in ("exampleton", "sampleburg")]
    site.add_rows("property", rows, *PUBLIC)
    office = site.agent("office")
    assert answer(office, "5 Oak Lane, Sampleburg, VA 22903") == ("s", False)
    assert answer(office, "5 Oak Lane, Elsewhere") == ("es", True)


def test_an_index_of_an_earlier_version_is_built_again(site):
    site.add_rows("property", [{"parcel": "a", "address": "461 EAST 178 STREET"}], *PUBLIC)
    office, database = site.agent("office"), site.server.app.worker.site.store.records

    async def change(*statements):
        async with database.writing() as connection:
            for statement in statements:
                await connection.execute(statement)
            return list(await connection.scalars(select(tables.indexes.c.state).order_by("id")))

    site.server.run(change(update(tables.indexes).values(state="ready"), delete(tables.terms)))
    assert answer(office, "461 E 178th St") == ("a", False)
    assert site.server.run(change())[0] == "stale"
