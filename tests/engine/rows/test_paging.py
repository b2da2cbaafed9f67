"""Long sections are cut, and any worker continues them."""

import json

import pytest

from builderhelp import RESULT_BYTES
from builderhelp.testing import ScratchSite

SCOPE = "--scope=permits:read"
PERMITS = [{"parcel": "1", "permit": f"B-{n}", "work": "Deck, with stairs. " * 5} for n in range(700)]
REPORTS = [{"parcel": "1", "report": f"R-{n}", "text": 'A "long" story. ' * 2000} for n in range(7)]


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("paging") / "site") as site:
        site.add_rows("permits", [*PERMITS, {"parcel": "2", "permit": "other"}], SCOPE)
        site.add_rows("reports", REPORTS, SCOPE)
        site.add_rows("lots", [{"parcel": "1", "zone": "R"}], SCOPE)
        yield site


@pytest.fixture(scope="module")
def office(site):
    return site.agent("office", subject="pat")


def size(value):
    return len(json.dumps(value, separators=(",", ":"), ensure_ascii=False).encode())


def pages_from(first, tool, *agents):
    pages = [first]
    while cursor := pages[-1].get("next_cursor"):
        pages.append(agents[len(pages) % len(agents)].call(tool, parcel_id="test:1", cursor=cursor))
    return pages


def test_workers_in_turn_give_every_row_once(site, office):
    with ScratchSite(site.folder) as other:
        first = office.call("get_permits", parcel_id="1")
        pages = pages_from(first, "get_permits", office, other.agent_with(office.token))
    assert [row["permit"] for page in pages for row in page["rows"]] == [row["permit"] for row in PERMITS]
    assert [page["status"] for page in pages] == ["truncated"] * (len(pages) - 1) + ["ok"] and len(pages) > 2
    assert all(page["total"] == len(PERMITS) and size(page) <= RESULT_BYTES for page in pages)


def test_packet_keeps_small_sections_whole_and_its_cursors_continue_at_their_own_tools(office):
    packet = office.call("get_owner_packet", parcel_id="1")
    assert size(packet) <= RESULT_BYTES and "permits, reports" in packet["note"]
    assert packet["sections"]["lots"]["status"] == "ok"
    for name, key, rows in (("permits", "permit", PERMITS), ("reports", "report", REPORTS)):
        pages = pages_from(packet["sections"][name], f"get_{name}", office)
        assert [row[key] for page in pages for row in page["rows"]] == [row[key] for row in rows]


def test_page_holds_five_rows_however_long_and_marks_what_it_cut(office):
    page = office.call("get_reports", parcel_id="1")
    assert len(page["rows"]) >= 5 and size(page) <= RESULT_BYTES
    assert all(row["text"].endswith("[cut: too long to send]") for row in page["rows"])


def test_cursor_suits_no_other_caller_parcel_or_section(site, office):
    cursor = office.call("get_permits", parcel_id="1")["next_cursor"]
    for text in (
        site.agent("office", subject="sam").error("get_permits", parcel_id="1", cursor=cursor),
        office.error("get_permits", parcel_id="2", cursor=cursor),
        office.error("get_reports", parcel_id="1", cursor=cursor),
        office.error("get_permits", parcel_id="1", cursor="made up"),
    ):
        assert "start again without a cursor" in text


def test_cursor_outlasts_an_import_only_if_its_rows_are_the_same(site, office):
    site.add_rows("visits", PERMITS, SCOPE)
    cursor = office.call("get_visits", parcel_id="1")["next_cursor"]
    site.add_rows("visits", [*PERMITS, {"parcel": "3", "permit": "new"}], SCOPE)
    assert office.call("get_visits", parcel_id="1", cursor=cursor)["rows"]
    site.add_rows("visits", PERMITS[1:], SCOPE)
    assert "have changed" in office.error("get_visits", parcel_id="1", cursor=cursor)
    (site.folder / "sources/visits.toml").unlink()
