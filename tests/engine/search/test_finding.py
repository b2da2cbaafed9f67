import asyncio
import json
import random
from contextlib import ExitStack

import pytest

from builderhelp.engine.search.indexing import SEGMENT
from builderhelp.engine.search.queries import MAX_WORDS
from builderhelp.testing import ScratchSite

PUBLIC = ("--scope", "property:read")
HOMES = [
    {"parcel": "001", "address": "2028 BARRACKS RD", "lot": "7"},
    {"parcel": "002", "address": "2030 BARRACKS RD", "lot": "14"},
    {"parcel": "003", "address": "14 N. Peña Street", "lot": "9"},
    {"parcel": "004", "address": "5 St. John's Ave Apt 2", "lot": "1"},
    {"parcel": "005", "address": "5 St. John's Ave Apt 3", "lot": "2"},
    {"parcel": "006", "address": "2028 BARRACKS CT", "lot": "3"},
    {"parcel": "007", "address": "80 Main St", "lot": "4"},
    *({"parcel": f"1{n:02}", "address": f"{n + 100} Long Way", "lot": f"{n + 100}"} for n in range(64)),
]


def found(agent, query):
    return [match["parcel_id"].removeprefix("test:") for match in pages(agent, query)]


def pages(agent, query=None):
    matches, more = [], {} if query is None else {"query": query}
    while True:
        page = agent.call("find_parcels", **more)
        matches += page["parcels"]
        if "next_cursor" not in page:
            return matches
        more["cursor"] = page["next_cursor"]


def add_owner(site, customer, name, *parcels):
    site.run("customer", "add", customer, "--name", name)
    for parcel in parcels:
        site.run("customer", "link", customer, f"test:{parcel}")


def edit(site, path, old, new):
    text = (site.folder / path).read_text()
    assert old in text
    site.write(path, text.replace(old, new, 1))


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def town(request, tmp_path_factory):
    environment = {}
    if request.param == "postgres":
        environment["BUILDERHELP_DATABASE_URL"] = request.getfixturevalue("postgres").new_database()
    with ScratchSite(tmp_path_factory.mktemp("town") / "site", environment) as site:
        site.add_rows("property", HOMES, *PUBLIC)
        add_owner(site, "C-80", "Chidi Okafor", "001", "002")
        add_owner(site, "C-2", "Zoé O'Brien", "003")
        site.run("parcel", "alias", "test:900", "test:004", "test:005")
        yield site


@pytest.fixture(scope="module")
def office(town):
    return town.agent("office")


@pytest.mark.parametrize(
    ("query", "parcels"),
    [
        ("2028 barracks road", ["001"]),
        ("2028 Barracks", ["001", "006"]),
        ("14 north pena st", ["003"]),
        ("5 saint johns avenue unit 3", ["005"]),
        ("lot 14", ["002"]),
        ("Lot no. 014", ["002"]),
        ("test:003", ["003"]),
        ("006", ["006"]),
        ("parcel id 006", ["006"]),
        ("900", ["004", "005"]),
        ("C-80", ["001", "002"]),
        ("the Okafor job", ["001", "002"]),
        ("obrien, zoe", ["003"]),
        ("Okafor lot 14", ["002"]),
    ],
)
def test_a_parcel_is_found_as_people_name_it(office, query, parcels):
    page = office.call("find_parcels", query=query)
    assert [match["parcel_id"] for match in page["parcels"]] == [f"test:{one}" for one in parcels]
    assert "note" not in page


@pytest.mark.parametrize(
    ("query", "parcels"),
    [
        ("2028 baracks road", ["001"]),
        ("2028 xarracks rd", ["001"]),
        ("2028 barracks raod", ["001"]),
        ("2030 barr", ["002"]),
        ("80 mian st", ["007"]),
        ("2030 barracks street", ["002"]),
        ("2028 Barracks Road, Exampleton, VA 22903", ["001"]),
        ("2028 barracks rd exampleton", ["001"]),
        ("Okafer", ["001", "002"]),
    ],
)
def test_a_near_match_is_found_and_said_to_be_one(office, query, parcels):
    page = office.call("find_parcels", query=query)
    assert [match["parcel_id"] for match in page["parcels"]] == [f"test:{one}" for one in parcels]
    assert "close" in page["note"]


@pytest.mark.parametrize(
    "query", ["2029 barracks road", "lot 99", "test:999", "%", "' OR 1=1 --", '"a" OR *']
)
def test_a_wrong_number_or_nonsense_matches_nothing(office, query):
    assert office.call("find_parcels", query=query) == {"parcels": []}


def test_a_match_says_where_it_is_and_whose(office):
    assert pages(office, "2030 barracks") == [
        {
            "parcel_id": "test:002",
            "customer_ids": ["C-80"],
            "customer_names": {"C-80": "Chidi Okafor"},
            "fields": {"address": "2030 BARRACKS RD", "lot": "14"},
        }
    ]


def test_paging_gives_each_parcel_once(office):
    assert sorted(found(office, "long way")) == [f"1{n:02}" for n in range(64)]
    assert sorted(found(office, "lonng way")) == [f"1{n:02}" for n in range(64)]
    assert found(office, None) == [home["parcel"] for home in HOMES]


def test_a_cursor_suits_only_its_own_query(office):
    cursor = office.call("find_parcels", query="long way")["next_cursor"]
    assert "cursor" in office.error("find_parcels", query="barracks", cursor=cursor)


def test_bad_queries_are_refused_with_advice(office):
    assert f"at most {MAX_WORDS} words" in office.error("find_parcels", query="a " * (MAX_WORDS + 1))
    assert "control character" in office.error("find_parcels", query="main\0")


def test_a_homeowner_finds_only_their_own(town):
    homeowner = town.agent("homeowner", "C-2")
    assert found(homeowner, None) == found(homeowner, "14 penna street") == ["003"]
    for neighbours in ("2028 barracks road", "test:001", "Okafor", "C-80", "900"):
        assert homeowner.call("find_parcels", query=neighbours) == {"parcels": []}


def test_a_role_without_personal_neither_sees_nor_matches_names(town):
    lender = town.agent("lender", "C-80")
    assert found(lender, "Okafor") == []
    assert [match.get("customer_names") for match in pages(lender, "barracks")] == [None, None]


def test_names_follow_a_new_link_and_a_rename(town, office):
    add_owner(town, "C-3", "Ida Quill", "007")
    assert found(office, "quill") == ["007"]
    town.run("customer", "rename", "C-3", "Ida Marsh")
    assert (found(office, "quill"), found(office, "marsh")) == ([], ["007"])


def test_a_second_owner_does_not_learn_of_the_first(site):
    rows = [
        {"parcel": "1", "who": who, "job_name": name} for who, name in (("old", "Heron"), ("new", "Egret"))
    ]
    site.add_rows("jobs", rows, "--customer", "who", "--scope", "schedule:read")
    add_owner(site, "old", "Erik Lind")
    add_owner(site, "new", "Priya Patel")
    site.run("customer", "link", "old", "test:1", "--until", "2020-01-01")
    site.run("customer", "link", "new", "test:1", "--from", "2020-01-01")
    first, second = site.agent("homeowner", "old"), site.agent("homeowner", "new")
    assert [found(second, query) for query in ("heron", "lind", "old", "egret")] == [[], [], [], ["1"]]
    assert pages(first) == [
        {
            "parcel_id": "test:1",
            "customer_ids": [],
            "other_customer_ids": ["old"],
            "customer_names": {"old": "Erik Lind"},
            "fields": {"job_name": "Heron"},
        }
    ]
    assert found(site.agent("office"), "lind") == ["1"]


def test_search_follows_hand_edits_new_imports_and_undo(site):
    site.add_rows("property", [{"parcel": "1", "address": "1 Oak St", "plan": "Alder"}], *PUBLIC)
    office, path = site.agent("office"), "sources/property.toml"
    assert (found(office, "oak"), found(office, "alder")) == (["1"], [])
    edit(site, path, "fields =", 'search = ["address", "plan"]\nfields =')
    assert found(office, "alder") == ["1"]
    site.add_rows("property", [{"parcel": "1", "address": "1 Elm St", "plan": "Alder"}])
    assert (found(office, "oak"), found(office, "elm")) == ([], ["1"])
    site.run("import", "--as", "property", "--undo")
    assert (found(office, "oak"), found(office, "elm")) == (["1"], [])
    edit(site, path, 'address = "open"', 'address = "cost"')
    assert found(office, "oak") == []
    assert pages(office)[0]["fields"] == {"plan": "Alder"}
    assert found(site.agent("finance"), "oak") == ["1"]


def test_a_renamed_job_is_found_under_its_parcel(site):
    site.add_rows("job", [{"parcel": "job:1042", "lot": "3"}], *PUBLIC)
    office = site.agent("office")
    assert found(office, "lot 3") == ["job:1042"]
    site.run("parcel", "rename", "job:1042", "test:77")
    assert found(office, "lot 3") == found(office, "job:1042") == ["77"]


def test_only_what_a_search_returns_is_audited(site):
    site.add_rows("property", HOMES[:3], *PUBLIC)
    add_owner(site, "c", "Chidi Okafor", "001", "002")
    found(site.agent("homeowner", "c"), "2028 barracks")
    assert json.loads(site.run("audit", "--json"))[0]["parcels"] == ["test:001"]


WORDS = ["maple", "marple", "mable", "maplewood", "oak", "oaks", "main", "mian", "lot", "st", "4", "14"]


def phrase(chance, most=3):
    return " ".join(chance.choices(WORDS, k=chance.randint(1, most)))


def world(site, secret_seed):
    """All that the office may see is the same in every world, and all the rest differs."""
    public, secret = random.Random(0), random.Random(secret_seed)
    rows = [
        {
            "parcel": f"p{n:02}",
            "address": phrase(public),
            "location": phrase(secret if n < 8 else public),
            "subdivision": phrase(secret),
        }
        for n in range(1, 40)
    ]
    site.add_rows("property", rows, *PUBLIC, "--label=location=personal", "--label=subdivision=cost")
    site.add_rows("bids", [{"parcel": row["parcel"], "address": phrase(secret)} for row in rows])
    lines = [f"c{n},{phrase(secret if n < 8 else public, 2)},test:p{n:02}" for n in range(1, 40)]
    site.run("customer", "import", site.write("links.csv", "\n".join(["customer,name,parcel", *lines])))
    for n in range(1, 8):
        site.run("parcel", "suppress", f"test:p{n:02}")
    return site


def answers(agent, query):
    first = agent.call("find_parcels", query=query)
    return first["parcels"], first.get("note"), pages(agent, query) if "next_cursor" in first else None


def test_nothing_hidden_sways_a_search_and_the_index_misses_nothing(tmp_path):
    chance = random.Random(7)
    typos = ["mapel", "mapl", "aple", "oask", "mina", "marpel 4", "4 oak street, town", "maine st"]
    with ExitStack() as stack:
        one, other = (world(stack.enter_context(ScratchSite(tmp_path / f"{n}" / "s")), n) for n in (1, 2))
        # Held to customers, the same role reads every parcel one by one, with no index.
        agents = (
            one.agent("office"),
            other.agent("office"),
            one.agent("office", *(f"c{n}" for n in range(1, 40))),
        )
        matched = 0
        for query in [*WORDS, *typos, *(phrase(chance) for _ in range(40))]:
            indexed, elsewhere, scanned = (answers(agent, query) for agent in agents)
            assert indexed == elsewhere == scanned, query
            matched += bool(indexed[0])
    assert matched > 40


@pytest.mark.slow
def test_a_large_source_is_searched_across_segments_while_others_are_served(site):
    count = SEGMENT + 3000
    rows = [
        {"parcel": f"{n + 1:06}", "address": f"{n % 5000} {'Elm' if n % 2 else 'Oak'} St"}
        for n in range(count)
    ]
    site.add_rows("property", [*rows, {**rows[SEGMENT - 1], "address": "1 Border Rd"}], *PUBLIC)
    office = site.agent("office")
    for number in (0, (SEGMENT - 1) % 5000, SEGMENT % 5000):
        street = "elm" if number % 2 else "oak"
        expected = [f"{n + 1:06}" for n in range(number, count, 5000)]
        assert sorted(found(office, f"{number} {street} street")) == expected
    assert found(office, "boarder rd") == [f"{SEGMENT:06}"]

    async def turns_during_a_long_search():
        search = site.server.app.worker.site.services.records.search
        (index,) = (await search.indexes({1: ["address"]})).values()
        task = asyncio.create_task(search.matching(index, ["address"], [["elm"], ["oak"]], "", 10))
        turns = 0
        while not task.done():
            turns += 1
            await asyncio.sleep(0)
        return turns, task.result()

    turns, parcels = site.server.run(turns_during_a_long_search())
    assert turns > 1 and parcels == []


def test_a_real_address_is_found(site, real_data):
    file = real_data / "charlottesville_parcels.csv"
    site.run(
        "import", file, "--as=property", "--jurisdiction=charlottesville", "--parcel=ParcelNumber", *PUBLIC
    )
    office = site.agent("office")
    for query in ("2028 barracks road", "2028 Baracks Rd, Charlottesville VA", "010006000"):
        assert found(office, query) == ["charlottesville:010006000"]
    assert found(office, "370085e00") == ["charlottesville:370085E00"]
