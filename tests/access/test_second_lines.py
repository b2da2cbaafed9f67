"""Checks that a call seldom meets, or meets only when an earlier one has failed."""

import asyncio
import math

import pytest
from msgspec.structs import replace

from builderhelp import NotFound, ToolError
from builderhelp.access.reach import FULL_STANDING, Reach
from builderhelp.access.roles import Identity
from builderhelp.access.rows import Sight, judge_row
from builderhelp.engine.calls.call import Call
from builderhelp.engine.refusals import NotAdmitted
from builderhelp.mcp.listening import subscribe
from builderhelp.oauth.tokens import Tokens
from builderhelp.server.token_cache import TokenCache
from builderhelp.site.folder import find_site
from builderhelp.site.open_site import open_site
from builderhelp.store.auth.revocations import revoke
from tests.access.street import laid_out, plugin

SETTINGS = """
[tools.get_draws]
customers = ["boyd", "cole"]

[tools.cellar_plan]
customers = ["boyd"]

[tools.old_ledger]
deprecated = { since = 2020-01-01 }
"""
OFFERS = """
@tool(scope="property:read")
async def cellar_plan(parcel: Parcel) -> str: ...

@tool(scope="finance:read")
async def old_ledger(parcel: Parcel) -> str: ...
"""


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    with laid_out(tmp_path_factory) as site:
        site.write("plugins/offers.py", plugin(OFFERS))
        site.write("builderhelp.toml", SETTINGS)
        plots = [{"parcel": "101", "address": "Quince Meadow"}, {"parcel": "103", "address": "Quince Meadow"}]
        site.add_rows("plots", plots, "--scope=property:read")
        for name in ("draws", "equipment", "plots"):
            file = f"sources/{name}.toml"
            site.write(file, 'customers = ["ames", "boyd"]\n' + (site.folder / file).read_text())
        yield site


@pytest.fixture
async def loaded(street):
    async with open_site(find_site(street.folder), strict=True) as site:
        yield site


@pytest.mark.parametrize(
    ("customer", "tools"),
    [("ames", {"get_equipment"}), ("boyd", {"get_equipment", "get_draws", "cellar_plan"}), ("cole", set())],
)
def test_a_tool_exists_only_for_those_whom_both_its_source_and_the_settings_name(street, customer, tools):
    restricted = {"get_equipment", "get_draws", "cellar_plan"}
    assert street.agent("homeowner", customer).tools().keys() & restricted == tools


def test_a_restricted_source_is_searched_only_on_its_customers_parcels(street):
    found = street.agent("lender", "boyd", "cole").call("find_parcels", query="Quince Meadow")["parcels"]
    assert [match["parcel_id"] for match in found] == ["test:101"]


def test_only_a_role_that_could_have_had_a_tool_learns_that_it_was_removed(street):
    assert "has been removed" in street.agent("finance").post("tools/call", name="old_ledger").text
    assert "Unknown tool" in street.agent("office").post("tools/call", name="old_ledger").text


def test_an_undeclared_row_stays_hidden_even_if_its_source_were_offered():
    reach = Reach(False, frozenset({"boyd"}))
    assert judge_row("staff", "boyd", reach, FULL_STANDING)[0] is Sight.NONE


async def test_a_plugin_is_told_only_of_scopes_that_the_role_still_holds(loaded):
    call = await loaded.call_as("office", scopes=["finance:read", "permits:read"])
    assert call.caller.scopes == {"permits:read"}


async def test_no_handle_opens_on_a_parcel_out_of_reach(loaded):
    with pytest.raises(NotFound):
        (await loaded.call_as("homeowner", ["boyd"])).open_parcel("test:103")


async def test_a_cursor_does_not_pass_between_one_persons_clients(loaded):
    identity = Identity(subject="olga", client_id="desk", role="office", expires_at=math.inf)
    desk, phone = [
        Call(loaded.services, await loaded.admit(replace(identity, client_id=client)), 0)
        for client in ("desk", "phone")
    ]
    assert desk.position("rows", desk.cursor("rows", 5), int) == 5
    with pytest.raises(ToolError):
        phone.position("rows", desk.cursor("rows", 5), int)


async def test_a_subscriber_hears_only_of_changes_that_it_could_read(loaded):
    call = await loaded.call_as("lender", ["boyd", "cole"])
    subscription = await subscribe(call, "builderhelp://parcels/test:101/packet")
    assert subscription.sees(call.admission, "test:101", "draws", "boyd")
    for change in (
        ("test:101", "draws", "ames"),
        ("test:101", "equipment", "boyd"),
        ("test:103", "lots", None),
    ):
        assert not subscription.sees(call.admission, *change)


async def test_a_revocation_during_a_tokens_admission_is_not_missed(street, loaded):
    authorization = f"Bearer {street.token('office', subject='racer')}".encode()
    gate, admit = TokenCache(loaded, Tokens(loaded.store)), loaded.admit
    has_read, may_go_on = asyncio.Event(), asyncio.Event()

    async def slow_admit(identity):
        admission = await admit(identity)
        has_read.set()
        await may_go_on.wait()
        return admission

    loaded.admit = slow_admit
    admitting = asyncio.create_task(gate.admit(authorization))
    await has_read.wait()
    async with loaded.store.records.writing() as connection:
        await revoke(loaded.store.records, connection, "subject", "racer", loaded.services.clock())
    gate.forget({"racer"})
    may_go_on.set()
    with pytest.raises(NotAdmitted):
        await admitting
