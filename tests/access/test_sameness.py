"""Out of reach reads as non-existent, and one caller's state is of no use to another."""

import pytest

from tests.access.street import laid_out, plugin

OFFERS = """
class Note(msgspec.Struct):
    text: str

@lookup(scope="contacts:read", section="notes")
async def get_notes(customer: Customer) -> list[Note]:
    return [Note(customer.id)]

@tool(scope="property:read", read_only=True)
async def describe_lot(parcel: Parcel) -> str:
    return parcel.id

@tool(scope="property:read", read_only=True, only_for=["cole"])
async def cellar_plan(parcel: Parcel) -> str:
    return "racks"

@prompt(scope="property:read")
async def welcome(parcel: Parcel) -> str:
    return parcel.id

@prompt(scope="finance:read")
async def statement(customer: Customer) -> str:
    return customer.id

@resource("test://ledger/{customer_id}", scope="finance:read")
async def ledger(customer: Customer) -> str:
    return customer.id

@tool(scope="property:read", read_only=True)
async def confirm(parcel: Parcel, context: Context) -> str:
    return (await context.ask(note=Form("Say why", Note)))["note"].text
"""
ASKS = {"io.modelcontextprotocol/clientCapabilities": {"elicitation": {}}}


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    with laid_out(tmp_path_factory) as site:
        site.write("plugins/offers.py", plugin(OFFERS))
        permits = [
            {"parcel": parcel, "work": f"{n} " + "x" * 900} for parcel in ("101", "102") for n in range(60)
        ]
        site.add_rows("permits", permits, "--scope=permits:read")
        site.add_rows("bids", [{"parcel": "101", "bidder": "Elm Framing"}], "--scope=schedule:read")
        yield site


@pytest.fixture(scope="module")
def boyd(street):
    return street.agent("homeowner", "boyd", subject="ben")


def on_the_wire(response, typed):
    headers = [(name, value) for name, value in response.headers.raw if name.lower() != b"date"]
    return response.status_code, headers, response.content.replace(typed.encode(), b"ID")


def calling(tool, argument):
    return lambda agent, typed: agent.post("tools/call", name=tool, arguments={argument: typed})


def prompting(name, argument):
    return lambda agent, typed: agent.post("prompts/get", name=name, arguments={argument: typed})


def reading(template):
    return lambda agent, typed: agent.post("resources/read", uri=template.format(typed))


def completing(name, argument):
    ref = {"type": "ref/prompt", "name": name}
    return lambda agent, typed: agent.post(
        "completion/complete", ref=ref, argument={"name": argument, "value": typed}
    )


@pytest.mark.parametrize(
    ("anothers", "nobodys"), [("test:103", "test:109"), ("104", "109"), ("1-03", "1-09")]
)
@pytest.mark.parametrize(
    "ask",
    [
        calling("get_owner_packet", "parcel_id"),
        calling("get_draws", "parcel_id"),
        calling("describe_lot", "parcel_id"),
        calling("find_parcels", "query"),
        reading("builderhelp://parcels/{}/packet"),
        prompting("welcome", "parcel_id"),
        completing("welcome", "parcel_id"),
    ],
)
def test_a_parcel_out_of_reach_reads_as_an_unknown_one(boyd, ask, anothers, nobodys):
    assert on_the_wire(ask(boyd, anothers), anothers) == on_the_wire(ask(boyd, nobodys), nobodys)


@pytest.mark.parametrize(
    "ask",
    [
        calling("get_notes", "customer_id"),
        calling("find_parcels", "query"),
        reading("test://ledger/{}"),
        prompting("statement", "customer_id"),
        completing("statement", "customer_id"),
    ],
)
def test_a_customer_out_of_reach_reads_as_an_unknown_one(boyd, ask):
    assert on_the_wire(ask(boyd, "ames"), "ames") == on_the_wire(ask(boyd, "dunn"), "dunn")
    assert b"boyd" in ask(boyd, "boyd").content


@pytest.mark.parametrize(("withheld", "unknown"), [("cellar_plan", "cellar_plot"), ("get_bids", "get_bits")])
def test_a_tool_for_others_reads_as_an_unknown_one(street, withheld, unknown):
    for agent in (
        street.agent("homeowner", "boyd"),
        street.agent("homeowner", "boyd", scopes=["permits:read"]),
    ):
        first, second = (agent.post("tools/call", name=name, arguments={}) for name in (withheld, unknown))
        assert on_the_wire(first, withheld) == on_the_wire(second, unknown)


def test_a_prompt_or_resource_beyond_the_role_reads_as_an_unknown_one(street):
    crew = street.agent("subcontractor", "boyd")
    first, second = (prompting(name, "customer_id")(crew, "boyd") for name in ("statement", "statemenz"))
    assert on_the_wire(first, "statement") == on_the_wire(second, "statemenz")
    first, second = (reading("test://{}/boyd")(crew, name) for name in ("ledger", "ledges"))
    assert on_the_wire(first, "ledger") == on_the_wire(second, "ledges")


def test_a_hidden_field_reads_as_an_unknown_one(boyd):
    hidden, unknown = (
        boyd.error("get_draws", parcel_id="101", where={name: 7002}) for name in ("margin", "margiz")
    )
    assert hidden.replace("margin", "margiz") == unknown


def test_a_subscription_out_of_reach_is_dropped_like_an_unknown_one(boyd):
    uris = [f"builderhelp://parcels/test:{parcel}/packet" for parcel in (101, 103, 109)]
    with boyd.listen(resourceSubscriptions=uris) as messages:
        assert next(messages)["params"]["notifications"]["resourceSubscriptions"] == uris[:1]


def test_a_restricted_tool_works_only_on_its_customers_parcels(street):
    bank = street.agent("lender", "boyd", "cole")
    assert bank.call("cellar_plan", parcel_id="103") == "racks"
    assert "not switched on" in bank.error("cellar_plan", parcel_id="101")


def test_a_former_owner_cannot_hand_the_parcel_to_a_tool(street):
    assert "current owner" in street.agent("homeowner", "ames").error("describe_lot", parcel_id="101")


def test_a_cursor_serves_only_its_caller_and_its_parcel(street):
    office = street.agent("office", subject="olga")
    cursor = office.call("get_permits", parcel_id="101")["next_cursor"]
    assert office.call("get_permits", parcel_id="101", cursor=cursor)["rows"]
    assert "not one that this call gave you" in office.error("get_permits", parcel_id="102", cursor=cursor)
    for other in (
        street.agent("office", subject="otto"),
        street.agent("finance", subject="olga"),
        street.agent("office", "boyd", subject="olga"),
    ):
        stolen, forged = (
            other.error("get_permits", parcel_id="101", cursor=one) for one in (cursor, "A" * 40)
        )
        assert stolen == forged


def test_request_state_serves_only_its_caller_its_request_and_its_time(street):
    def confirm(agent, parcel="101", **more):
        return agent.post(
            "tools/call", name="confirm", arguments={"parcel_id": parcel}, _meta=ASKS, **more
        ).json()

    olga, otto = street.agent("office", subject="olga"), street.agent("office", subject="otto")
    again = {
        "requestState": confirm(olga)["result"]["requestState"],
        "inputResponses": {"note": {"action": "accept", "content": {"text": "agreed"}}},
    }
    assert confirm(olga, **again)["result"]["content"][0]["text"] == "agreed"
    assert confirm(otto, **again) == confirm(otto, **{**again, "requestState": "A" * 40})
    assert "another call's" in confirm(olga, "102", **again)["error"]["message"]
    street.seconds_ahead = 3600
    assert "expired" in confirm(olga, **again)["error"]["message"]
    street.seconds_ahead = 0
