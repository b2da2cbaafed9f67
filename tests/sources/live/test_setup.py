"""What a live source's file can say, and what is said of a wrong one."""

import asyncio

import pytest
from structlog.testing import capture_logs

from builderhelp.server.worker import open_worker
from builderhelp.site.folder import find_site
from builderhelp.testing import CommandFailed
from tests.plugins.drivers.stand_ins.arcgis import ArcGis

LAYER = {"driver": "arcgis", "url": "http://127.0.0.1:9/rest/services/P/FeatureServer/0", "fields": ["Name"]}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"driver": "argis"}, '4: No driver "argis". Did you mean "arcgis"?'),
        ({"parcel": None, "parcell": "PIN"}, '6: Unknown key "parcell". Did you mean "parcel"?'),
        ({"token": "in the clear"}, "7: token: Secrets stay out of files"),
        ({"url": "ftp://127.0.0.1/0"}, "5: The url must be a web address"),
        ({"url": "https://me:pw@127.0.0.1/0"}, "5: Secrets stay out of files"),
        ({"url": "http://gis.example.invalid/0"}, "5: Plain http is not private"),
        ({"timezone": "Mars"}, '7: No time zone "Mars"'),
        ({"timeout": "soon"}, '7: "soon" is not a length of time'),
        ({"concurrency": 0}, "7: concurrency: Expected `int` >= 1"),
        ({"fields": []}, "6: List the columns to serve"),
        ({"fields": ["SaleDate", "SALE DATE"]}, '6: "SALE DATE" does not give a field name of its own'),
        ({"jurisdiction": None}, "2: Neighbouring counties share parcel ids"),
        ({"parcel": None}, "3: Say which column holds the parcel id"),
        ({"parcel": None, "customer": "Buyer"}, "1: jurisdiction is about parcel ids"),
        ({"id_rules": ["upper"]}, "7: id_rules respell the ids that come back. Add ask_as"),
        ({"newest_by": "Nam"}, '7: newest_by names "Nam", which is not a field. Did you mean "Name"?'),
        ({"labels": {"Nmae": "personal"}}, '9: labels names "Nmae"'),
    ],
)
def test_a_fault_is_named_at_load_with_its_line(bench, keys, message):
    health = bench.health(**LAYER | keys)
    assert health["state"] == "broken"
    assert health["detail"].startswith(f"sources/items.toml:{message}")


def test_check_names_a_missing_column_with_its_line(bench):
    with ArcGis([{"PIN": "1", "PermitNo": "P1"}]) as county:
        bench.define(**LAYER | {"url": county.url, "fields": ["PermitNum"]})
        with pytest.raises(CommandFailed) as failed:
            bench.site.run("check")
    assert 'sources/items.toml:6: The source has no column "PermitNum". Did you mean "PermitNo"?' in str(
        failed.value
    )


async def test_a_starting_server_logs_a_missing_column_and_callers_read_unavailable(bench):
    with ArcGis([{"PIN": "1", "PermitNo": "P1"}]) as county, capture_logs() as logs:
        bench.define(**LAYER | {"url": county.url})
        async with open_worker(find_site(bench.site.folder)) as worker, asyncio.timeout(20):
            while not (warnings := [log for log in logs if log["event"] == "source is not ready"]):
                await asyncio.sleep(0.005)
            parcel = await (await worker.site.call_as("office")).parcel("test:1")
            section = await parcel.section("items")
    assert warnings[0]["detail"].startswith('sources/items.toml:6: The source has no column "Name".')
    assert section.status == "unavailable" and "Name" not in section.reason


def test_columns_are_named_in_any_case_or_by_their_alias(bench):
    with ArcGis(
        [{"PIN": "1", "PERMITNO": "P1", "STAT": "Open"}], fields={"STAT": {"alias": "Status"}}
    ) as county:
        keys = LAYER | {"url": county.url, "parcel": "pin", "fields": ["PermitNo", "Status"]}
        assert bench.rows(**keys) == [{"permit_no": "P1", "status": "Open"}]


DASHED = {"id_rules": ["drop-punctuation"], "ask_as": [r"(\d{4})(\w)(\d+)=>{1}-{2}-{3}"]}


def test_an_id_is_asked_for_in_the_sources_spelling_and_typed_in_either(site):
    with ArcGis([{"PIN": "0083-S-282", "Name": "found"}]) as county:
        site.write(
            "sources/lots.toml",
            f"""
            driver = "arcgis"
            url = "{county.url}"
            jurisdiction = "test"
            parcel = "PIN"
            fields = ["Name"]
            id_rules = {DASHED["id_rules"]}
            ask_as = ['{DASHED["ask_as"][0]}']
            """,
        )
        for typed in ("0083S282", "test:0083-S-282"):
            packet = site.agent("admin").call("get_owner_packet", parcel_id=typed)
            assert (packet["parcel_id"], packet["sections"]["lots"]["rows"]) == (
                "test:0083S282",
                [{"name": "found"}],
            )


def test_a_rule_that_would_miss_rows_is_warned_of(bench):
    with ArcGis([{"PIN": "83-S-282", "Name": "lost"}]) as county:
        (warning,) = bench.health(**LAYER | DASHED | {"url": county.url})["warnings"]
    assert warning.startswith('Asking for test:83S282 would miss its row "83-S-282".')


def test_leading_zeros_meet_a_number_column_only_by_a_rule(bench):
    with ArcGis([{"PIN": 10006000, "Name": "found"}]) as county:
        assert bench.rows("010006000", **LAYER | {"url": county.url}) == []
        padded = LAYER | {"url": county.url, "id_rules": ["pad:9"], "ask_as": []}
        assert bench.rows("010006000", **padded) == [{"name": "found"}]
        assert bench.health(**padded)["warnings"] == []


def test_an_id_may_span_columns(bench):
    rows = [{"Block": 10, "Lot": "12", "Unit": unit, "Name": f"unit {unit}"} for unit in (None, "A-1")]
    with ArcGis([*rows, {"Block": 101, "Lot": "2", "Name": "no"}]) as county:
        keys = LAYER | {"url": county.url, "parcel": ["Block", "Lot", "Unit"]}
        assert bench.rows("10-12", **keys) == [{"name": "unit None"}]
        assert bench.rows("10-12-A-1") == [{"name": "unit A-1"}]


def test_a_source_of_full_ids_keeps_jurisdictions_apart(bench):
    with ArcGis([{"PIN": f"{place}:1", "Name": place} for place in ("king", "pierce")]) as erp:
        keys = LAYER | {"url": erp.url, "jurisdiction": None, "full_ids": True}
        assert bench.rows("pierce:1", **keys) == [{"name": "pierce"}]
