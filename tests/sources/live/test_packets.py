"""Several live sources in one packet, as callers meet them."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from types import SimpleNamespace

import pytest

from builderhelp.testing import ScratchSite
from tests.plugins.drivers.stand_ins.arcgis import ArcGis
from tests.plugins.drivers.stand_ins.builder import BuilderApi
from tests.plugins.drivers.stand_ins.ckan import Ckan
from tests.plugins.drivers.stand_ins.server import Response
from tests.plugins.drivers.stand_ins.socrata import Socrata

ORDERS = [
    {
        "parcel": "1",
        "buyer": "ann",
        "item": "deck",
        "price": "9000.00",
        "extra": "6100.50",
        "subtotal": "about 6k",
    },
    {"parcel": "1", "buyer": 77, "item": "fence", "price": "1200.00", "extra": "800", "subtotal": "800"},
    {"parcel": "1", "item": "unassigned"},
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with ExitStack() as stack:
        world = SimpleNamespace(
            king=stack.enter_context(ArcGis([{"PIN": pin, "Name": "king"} for pin in ("1", "2")])),
            pierce=stack.enter_context(Ckan([{"PIN": "1", "Name": "pierce"}])),
            sales=stack.enter_context(Socrata([{"PIN": "1", "Name": "sale"}])),
            orders=stack.enter_context(BuilderApi(ORDERS)),
            loans=stack.enter_context(
                Ckan([{"Buyer": buyer, "Name": f"{buyer}'s bank"} for buyer in ("ann", "77")])
            ),
            site=stack.enter_context(ScratchSite(tmp_path_factory.mktemp("packets") / "site")),
        )
        site, now = world.site, 'fresh_for = "0s"\ntimeout = "1s"\n'
        for name, driver, server, place, section in (
            ("king_permits", "arcgis", world.king, "king", "permits"),
            ("pierce_permits", "ckan", world.pierce, "pierce", "permits"),
            ("sales", "socrata", world.sales, "king", "sales"),
        ):
            site.write(
                f"sources/{name}.toml",
                f'{now}driver = "{driver}"\nurl = "{server.url}"\n'
                f'jurisdiction = "{place}"\nsection = "{section}"\n'
                'scope = "permits:read"\nparcel = "PIN"\nfields = ["Name"]',
            )
        site.write(
            "sources/orders.toml",
            f'{world.orders.keys}jurisdiction = "king"\nscope = "selections:read"\nparcel = "parcel"\n'
            'customer = "buyer"\nrows = "inherited"\nfields = ["item", "price", "extra", "subtotal"]\n'
            'fresh_for = "1h"\nlabels = { price = "price" }',
        )
        site.write(
            "sources/loans.toml",
            f'{now}driver = "ckan"\nurl = "{world.loans.url}"\nscope = "finance:read"\ncustomer = "Buyer"\n'
            'fields = ["Name"]',
        )
        site.add_rows(
            "lots", [{"parcel": "1", "plan": "Aspen"}], "--scope", "property:read", jurisdiction="king"
        )
        for customer, dates in (("ann", ["--until", "2020-01-01"]), ("77", ["--from", "2020-01-01"])):
            site.run("customer", "add", customer)
            site.run("customer", "link", customer, "king:1", *dates)
        with world.king.outage():  # it is down as the server starts
            world.office, world.owner = site.agent("office"), site.agent("homeowner", "77")
        yield world


@pytest.fixture(autouse=True)
def _past_any_rest(world):
    world.site.seconds_ahead += 60
    world.office.call("get_permits", parcel_id="king:1")


def statuses(packet):
    return {name: packet["sections"][name]["status"] for name in ("lots", "permits", "sales", "orders")}


def test_only_the_parcels_own_county_is_asked(world):
    asked = len(world.king.requests)
    assert world.office.call("get_permits", parcel_id="pierce:1")["rows"] == [{"name": "pierce"}]
    assert len(world.king.requests) == asked
    assert [name for name in world.office.tools() if "permits" in name] == ["get_permits"]
    assert world.office.call("get_sales", parcel_id="pierce:1")["status"] == "not_covered"


def test_a_parcel_out_of_reach_is_never_asked_for(world):
    asked = len(world.king.requests)
    assert "No parcel" in world.owner.error("get_permits", parcel_id="king:2")
    assert len(world.king.requests) == asked


def test_sections_are_asked_for_at_once(world):
    with world.king.hanging(), world.sales.hanging(), ThreadPoolExecutor(1) as thread:
        world.king.requests.clear(), world.sales.requests.clear()
        packet = thread.submit(world.office.call, "get_owner_packet", parcel_id="king:1")
        while not (world.king.requests and world.sales.requests):
            assert not packet.done()
        world.king.release(), world.sales.release()
        assert set(statuses(packet.result()).values()) == {"ok"}


@pytest.mark.slow
def test_with_one_source_hanging_and_one_sending_garbage_the_rest_arrives(world):
    with world.king.hanging(), world.sales.giving(Response(b"\xff<html>Bad Gateway at 10.0.0.7")):
        result = world.owner.request("resources/read", uri="builderhelp://parcels/king:1/packet")
        packet = world.owner.call("get_owner_packet", parcel_id="king:1")
    assert statuses(packet) == {
        "lots": "ok",
        "permits": "unavailable",
        "sales": "unavailable",
        "orders": "ok",
    }
    assert "did not answer in time" in packet["sections"]["permits"]["reason"]
    assert "10.0.0.7" not in str(packet) and "127.0.0.1" not in str(packet)
    assert result["ttlMs"] == 0


def test_while_the_county_is_down_permits_are_unavailable_and_never_none(world):
    with world.king.outage():
        for agent, parcel in (
            (world.owner, "king:1"),
            (world.office, "king:2"),
            (world.office, "king:unheard-of"),
        ):
            assert agent.call("get_permits", parcel_id=parcel)["status"] == "unavailable"
    assert "No parcel" in world.office.error("get_permits", parcel_id="king:unheard-of")


def test_a_parcel_known_only_upstream_costs_one_request(world):
    asked = len(world.king.queries)
    assert world.office.call("get_owner_packet", parcel_id="king:2")["sections"]["permits"]["status"] == "ok"
    assert len(world.king.queries) == asked + 1


def test_one_cached_answer_is_cut_to_each_caller(world):
    def orders(agent):
        return agent.call("get_orders", parcel_id="king:1")["rows"]

    assert orders(world.site.agent("finance"))[0] == {
        "item": "deck",
        "price": 9000,
        "extra": 6100.5,
        "subtotal": "about 6k",
    }
    asked = len(world.orders.requests)
    assert orders(world.owner) == [{"item": "deck"}, {"item": "fence", "price": 1200}]
    assert orders(world.site.agent("homeowner", "ann")) == [{"item": "deck", "price": 9000}]
    assert len(world.orders.requests) == asked


def test_a_source_may_be_keyed_on_the_customer_alone(world):
    assert world.owner.call("get_loans", customer_id="77")["rows"] == [{"name": "77's bank"}]
    assert "No customer" in world.owner.error("get_loans", customer_id="ann")


def test_the_trace_goes_upstream_and_the_callers_token_does_not(world):
    trace = f"00-{'ab' * 16}-{'cd' * 8}-01"
    arguments = {"parcel_id": "king:1"}
    world.owner.request("tools/call", name="get_permits", arguments=arguments, _meta={"traceparent": trace})
    sent = world.king.requests[-1]
    assert sent.headers["traceparent"] == trace
    assert world.owner.token not in f"{sent.headers} {sent.params}"
    world.owner.call("get_permits", **arguments)
    assert world.king.requests[-1].headers["traceparent"] is None
