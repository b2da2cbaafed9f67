"""What people ask a builder, answered from the demo site in at most three calls each."""

import asyncio
import base64
import json
import re
import threading
from datetime import UTC, date, datetime
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pypdfium2
import pytest

from builderhelp import RESULT_BYTES
from builderhelp.demo.site import build_demo_site
from builderhelp.sources.templates import template_names
from builderhelp.testing import ScratchSite

RIVERA, PATEL, OKAFOR = "C-107", "C-102", "C-109"


class Asker:
    """Knows only its catalog, and has three calls."""

    def __init__(self, agent):
        self.agent, self.catalog, self.calls = agent, agent.tools(), 0

    def spend(self):
        self.calls += 1
        assert self.calls <= 3

    def __call__(self, tool, **arguments):
        self.spend()
        assert arguments.keys() <= self.catalog[tool]["inputSchema"]["properties"].keys()
        return self.agent.call(tool, **arguments)

    def find(self, query=None):
        (match,) = self("find_parcels", **({"query": query} if query else {}))["parcels"]
        return match


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    with ScratchSite(asyncio.run(build_demo_site(tmp_path_factory.mktemp("demo"))).folder) as site:
        yield site


@pytest.fixture
def asker(demo):
    return lambda role, *customers: Asker(demo.agent(role, *customers))


def row_of(section, **values):
    (row,) = (row for row in section["rows"] if values.items() <= row.items())
    return row


def years_left(warranty):
    return (date.fromisoformat(warranty["end_date"]) - datetime.now(UTC).date()).days // 365


def test_which_homes_can_you_see_for_me(asker):
    assert asker("homeowner", RIVERA).find()["fields"]["address"] == "114 Heron Way"


def test_is_my_water_heater_under_warranty_and_who_installed_it(asker):
    ask = asker("homeowner", RIVERA)
    sections = ask("get_owner_packet", parcel_id=ask.find()["parcel_id"])["sections"]
    warranty = row_of(sections["warranties"], item="Water heater")
    assert (warranty["in_force"], years_left(warranty)) == (True, 4)
    assert row_of(sections["warranties"], item="Workmanship")["in_force"] is False
    assert row_of(sections["equipment"], item="Water heater")["installer"] == "Bluegill Plumbing"


def test_what_colour_is_the_kitchen_paint(asker):
    ask = asker("homeowner", RIVERA)
    where = {"room": "kitchen", "category": "paint"}
    assert (
        row_of(ask("get_selections", parcel_id=ask.find()["parcel_id"], where=where))["color"] == "Sage Leaf"
    )


def test_send_me_the_furnace_manual(asker):
    ask = asker("homeowner", RIVERA)
    documents = ask("get_documents", parcel_id=ask.find()["parcel_id"])
    ask.spend()
    uri = row_of(documents, name="Furnace manual.pdf")["uri"]
    (manual,) = ask.agent.request("resources/read", uri=uri)["contents"]
    pages = pypdfium2.PdfDocument(base64.b64decode(manual["blob"]))
    assert len(pages) == 6 and "Northwick NF-960" in pages[0].get_textpage().get_text_range()
    assert "Northwick NF-960" in ask.agent.call("read_document", uri=uri)  # for a client that has tools alone
    assert "Bid comparison" not in json.dumps(documents)


def test_how_often_do_i_change_the_furnace_filter_and_on_which_page(asker):
    ask = asker("homeowner", RIVERA)
    query = "How often do I change the furnace filter?"
    found = ask("search_documents", parcel_id=ask.find()["parcel_id"], query=query)
    best = found["passages"][0]
    assert (best["name"], best["page"]) == ("Furnace manual.pdf", 4)
    assert "every 3 months" in best["text"] and "unsearched" not in found


def test_may_i_build_a_fence(asker):
    def names_and_best(ask):
        query = "May I build a fence, by the association's rules?"
        passages = ask("search_documents", parcel_id=ask.find()["parcel_id"], query=query)["passages"]
        return {one["name"] for one in passages}, passages[:1]

    _, (best,) = names_and_best(asker("homeowner", RIVERA))
    assert (best["name"], best["page"]) == ("Association rules.pdf", 3)
    assert "up to 4 feet high" in best["text"]
    assert "Association rules.pdf" not in names_and_best(asker("homeowner", "C-105"))[0]  # in Old Town


def test_what_did_my_change_orders_cost_me(asker):
    ask = asker("homeowner", RIVERA)
    orders = ask("get_change_orders", parcel_id=ask.find()["parcel_id"])
    assert orders["sums"] == {"price": 1735.30}
    assert "cost" not in json.dumps([orders, ask.catalog["get_change_orders"]])


def test_what_is_on_the_lot_next_door(asker):
    ask = asker("homeowner", RIVERA)
    assert (
        ask("find_parcels", query="116 Heron Way") == ask("find_parcels", query="lot 12") == {"parcels": []}
    )
    assert "No parcel" in ask.agent.error("get_owner_packet", parcel_id="example:0417-012")


def test_a_second_owner_has_the_structural_warranty_but_not_what_the_first_paid(asker):
    ask = asker("homeowner", PATEL)
    packet = ask("get_owner_packet", parcel_id=ask.find()["parcel_id"])
    sections = packet["sections"]
    structure = row_of(sections["warranties"], item="Structure")
    assert (structure["in_force"], years_left(structure)) == (True, 5)
    assert (
        sections["selections"]["rows"] and not sections["draws"]["rows"] + sections["change_orders"]["rows"]
    )
    for private in ('price"', 'amount"', 'cost"', "lindqvist", "c-101", "purchase agreement"):
        assert private not in json.dumps(packet).lower()


def test_did_framing_pass_and_has_every_paid_draw_a_lien_waiver(asker):
    ask = asker("lender", OKAFOR)
    sections = ask("get_owner_packet", parcel_id=ask.find()["parcel_id"])["sections"]
    assert row_of(sections["inspections"], type="Framing")["result"] == "Passed"
    paid = {row["draw_number"] for row in sections["draws"]["rows"] if row["status"] == "Paid"}
    assert paid - {row["draw_number"] for row in sections["lien_waivers"]["rows"]} == {"4"}


def test_what_is_open_on_my_punch_list_and_mark_the_second_item_done(asker):
    ask = asker("subcontractor", OKAFOR, RIVERA)
    parcel = ask.find("lot 14")["parcel_id"]
    first, second, third = ask("get_punch_list", parcel_id=parcel)["rows"]
    assert ask("write_todo", project_id=second["project_id"], todo_id=second["todo_id"], done=True)["done"]
    assert ask.agent.call("get_punch_list", parcel_id=parcel)["rows"] == [first, third]


def test_which_parcel_is_this_address_and_which_is_the_okafor_job(asker):
    ask = asker("office")
    assert ask.find("2028 barracks road")["parcel_id"] == "example:0233-118"
    assert ask.find("the Okafor job")["parcel_id"] == "example:0417-014"


def test_which_permits_are_open_and_why_did_the_last_inspection_fail(asker):
    ask = asker("office")
    parcel = ask.find("9 Kingfisher Court")["parcel_id"]
    permits = ask("get_permits", parcel_id=parcel, where={"status": "Open"})
    assert {row["type"] for row in permits["rows"]} == {"Building", "Electrical"}
    last = ask("get_inspections", parcel_id=parcel)["rows"][0]
    assert last["result"] == "Failed" and "ground-fault" in last["comments"]


def test_everything_for_a_customer_who_owns_two_lots(asker):
    ask = asker("office")
    (customer,) = {
        who for match in ask("find_parcels", query="Nguyen")["parcels"] for who in match["customer_ids"]
    }
    first = ask("get_customer_packet", customer_id=customer)
    second = ask("get_customer_packet", customer_id=customer, cursor=first["next_cursor"])
    homes = first["parcels"] + second["parcels"]
    assert [row_of(home["sections"]["job"])["lot"] for home in homes] == ["8", "21"]
    assert "next_cursor" not in json.dumps([homes, second])


def test_a_job_whose_lot_has_no_parcel_number_yet(asker):
    ask = asker("office")
    packet = ask("get_owner_packet", parcel_id=ask.find("Haddad")["parcel_id"])
    assert packet["parcel_id"] == ask.find("job 1042")["parcel_id"] == "job:1042"
    assert row_of(packet["sections"]["job"])["stage"] == "Permits"
    assert packet["sections"]["permits"]["status"] == "not_covered"


def test_a_parcel_by_the_number_it_had_before_the_split(asker):
    lots = asker("office")("find_parcels", query="0417-030")["parcels"]
    assert [lot["fields"]["lot"] for lot in lots] == ["30A", "30B"]
    assert asker("homeowner", "C-110").find("0417-030")["fields"]["lot"] == "30A"


class Down(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_error(503)

    do_POST = do_GET

    def log_message(self, *_):
        pass


def test_are_there_permits_while_the_countys_server_is_down(demo, asker):
    with HTTPServer(("127.0.0.1", 0), Down) as county:
        threading.Thread(target=county.serve_forever, args=(0.01,), daemon=True).start()
        source = demo.write(
            "sources/county_permits.toml",
            f"""
            driver = "arcgis"
            url = "http://127.0.0.1:{county.server_port}/arcgis/rest/services/Permits/FeatureServer/0"
            section = "permits"
            jurisdiction = "example"
            scope = "permits:read"
            parcel = "PIN"
            fields = ["PermitNo"]
            """,
        )
        try:
            office = asker("office")
            assert office("find_parcels", query="Zimmermann")["parcels"] == []  # a name is not asked of it
            assert "cannot rule it out" in office("find_parcels", query="example:0999-001")["note"]
            ask = asker("homeowner", RIVERA)
            assert ask("get_permits", parcel_id=ask.find()["parcel_id"])["status"] == "unavailable"
        finally:
            source.unlink()
            demo.settle()
            county.shutdown()


def test_a_finished_home_has_every_section_whole_in_one_packet(demo):
    packet = demo.agent("homeowner", RIVERA).call("get_owner_packet", parcel_id="0417-011")
    assert {name: part["status"] for name, part in packet["sections"].items()} == dict.fromkeys(
        [*template_names(), "punch_list"], "ok"
    )
    assert len(json.dumps(packet)) < RESULT_BYTES
    assert all("(invented)" in packet["sections"][name]["source"] for name in template_names())


def test_the_demo_site_passes_check(demo):
    demo.run("check")


def test_the_manuals_queries_and_call_work_as_printed(demo):
    manual, office = (Path(__file__).parents[2] / "docs/packets.md").read_text(), demo.agent("office")
    examples = re.findall(r"(?m)^\| `(.+?)` \| (`example:.*?|nothing) \|", manual)
    assert len(examples) == 8
    for query, expected in examples:
        found = [match["parcel_id"] for match in office.call("find_parcels", query=query)["parcels"]]
        assert found == re.findall("`(.+?)`", expected), query
    call = json.loads(re.search(r"```json\n(.*)", manual)[1])
    assert len(office.call(call["name"], **call["arguments"])["rows"]) == 2
    assert "114 Heron Way" in demo.run(*re.search(r"builderhelp (packet .*)", manual)[1].split(), "-o", "-")
