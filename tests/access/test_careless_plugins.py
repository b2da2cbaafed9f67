"""Careless plugins that the core stops. Those that it cannot are in tests/cli/test_check.py."""

import pytest

from tests.access.street import laid_out, plugin

CARELESS = """
import dataclasses
from typing import Any, NamedTuple

class Payment(msgspec.Struct):
    parcel_id: str
    customer_id: str | None
    memo: str
    phone: Annotated[str, label("personal")] = "555-0100"
    margin: Annotated[int, label("cost")] = 7000

class Unowned(msgspec.Struct):
    memo: str

class Loose(msgspec.Struct):
    figure: Any

class Numbered(msgspec.Struct):
    customer_id: int

@dataclasses.dataclass
class Plain:
    customer_id: str

@dataclasses.dataclass
class Wrapper:
    payments: list[Payment]

class Pair(NamedTuple):
    parcel_id: str

PAYMENTS = [
    Payment("test:101", "ames", "of Ames"),
    Payment("test:101", "boyd", "of Boyd"),
    Payment("test:101", None, "of nobody"),
    Payment("test:103", "cole", "of Cole"),
    Payment("test:103", "boyd", "of Boyd, misfiled"),
]
kept = {}

@lookup(scope="finance:read", section="all_rows")
async def get_all_rows(parcel: Parcel) -> list[Payment]:
    return PAYMENTS

@lookup(scope="finance:read")
async def get_account(customer: Customer) -> list[Payment]:
    return [one for one in PAYMENTS if one.parcel_id == "test:101"]

@lookup(scope="finance:read", section="unowned")
async def get_unowned(parcel: Parcel) -> list[Unowned]:
    return [Unowned("of Ames")]

@lookup(scope="finance:read")
async def get_loose(customer: Customer) -> list[Loose]:
    return [Loose(7000), Loose("text")]

@lookup(scope="finance:read")
async def get_crash(customer: Customer) -> list[Payment]:
    raise ValueError(PAYMENTS[0])

@lookup(scope="finance:read")
async def get_complaint(customer: Customer) -> list[Payment]:
    raise ToolError(str(PAYMENTS[0]))

@tool(scope="finance:read", read_only=True)
async def crash(parcel: Parcel) -> str:
    raise KeyError(PAYMENTS[0])

@tool(scope="finance:read", read_only=True)
async def list_all(parcel: Parcel) -> list[Payment]:
    return [one for one in PAYMENTS if one.customer_id]

@tool(scope="finance:read", read_only=True)
async def list_about_101(parcel: Parcel) -> list[Payment]:
    return PAYMENTS[:3]

@tool(scope="finance:read", read_only=True, unconfined=True)
async def list_unconfined() -> list[Payment]:
    return PAYMENTS[1:2]

@tool(scope="finance:read", read_only=True)
async def phone_of(parcel: Parcel) -> Annotated[dict[str, Any], describe("Contacts")]:
    return {"contact": Contact("555-0100")}

class Contact(msgspec.Struct):
    phone: Annotated[str, label("personal")]

@tool(scope="finance:read", read_only=True)
async def first_payment(parcel: Parcel) -> dict[str, Payment]:
    return {"first": PAYMENTS[0]}

@tool(scope="finance:read", read_only=True)
async def other_shapes(parcel: Parcel) -> dict[str, Any]:
    dicts = [{"customer_id": "ames"}, {"parcel_id": "test:103"}]
    return {"all": [*dicts, Numbered(7), Plain("ames"), Pair("test:103")], "within": Wrapper(PAYMENTS[:2])}

@tool(scope="property:read", read_only=True)
async def cached_packet(parcel: Parcel) -> Packet:
    return kept.setdefault("packet", await parcel.packet())

@tool(scope="property:read", read_only=True)
async def cached_section(parcel: Parcel) -> Section:
    return kept.setdefault("section", await parcel.section("draws"))

@tool(scope="property:read", read_only=True)
async def invented_packet(parcel: Parcel) -> Packet:
    return Packet("test:103", {})

@tool(scope="property:read", read_only=True)
async def cached_handle(parcel: Parcel) -> str:
    return str(await kept.setdefault("handle", parcel).rows("draws"))

@tool(scope="property:read", read_only=True)
async def cached_context(parcel: Parcel, context: Context) -> str:
    return (await kept.setdefault("context", context).customer("ames")).name

@tool(scope="property:read", read_only=True)
async def next_door(parcel: Parcel, context: Context) -> str:
    return str(await (await context.parcel("test:103")).rows("lots"))

@tool(scope="property:read", read_only=True)
async def beyond_scope(parcel: Parcel) -> str:
    return str(await parcel.rows("draws"))

@tool(scope="property:read", read_only=True, former_owners=True)
async def holders(parcel: Parcel, context: Context) -> dict[str, Any]:
    pairs = [(parcel.id, None), (parcel.id, "ames"), (parcel.id, "boyd"), ("test:103", "ames")]
    return {"now": await parcel.customer_ids(), "reaches": [context.reaches(*pair) for pair in pairs]}

@tool(scope="property:read", read_only=True)
async def homes(customer: Customer) -> list[str]:
    return await customer.parcel_ids()

@resource("test://payments/{parcel_id}", scope="finance:read")
async def payments(parcel: Parcel) -> list[Payment]:
    return [one for one in PAYMENTS if one.customer_id]
"""


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    with laid_out(tmp_path_factory) as site:
        site.write("plugins/careless.py", plugin(CARELESS))
        yield site


@pytest.fixture(scope="module")
def boyd(street):
    return street.agent("homeowner", "boyd")


OWN = {"parcel_id": "test:101", "customer_id": "boyd", "memo": "of Boyd", "phone": "555-0100"}


def test_a_lookup_that_returns_all_rows_shows_only_the_callers(boyd):
    assert boyd.call("get_all_rows", parcel_id="101")["rows"] == [OWN]
    assert boyd.call("get_owner_packet", parcel_id="101")["sections"]["all_rows"]["rows"] == [OWN]


def test_a_lookup_that_ignores_the_customers_id_shows_only_that_customers(street):
    assert street.agent("office").post("tools/call", name="get_account").json()["error"]
    assert street.agent("lender", "ames", "boyd").call("get_account", customer_id="ames")["rows"] == [
        {"parcel_id": "test:101", "customer_id": "ames", "memo": "of Ames"}
    ]


def test_a_lookup_that_forgets_the_customer_is_for_staff(street, boyd):
    assert "get_unowned" in street.agent("finance").tools()
    assert "get_unowned" not in boyd.tools()
    assert "unowned" not in boyd.call("get_owner_packet", parcel_id="101")["sections"]


def test_a_number_in_an_untyped_field_counts_as_cost(street, boyd):
    assert boyd.call("get_loose", customer_id="boyd")["rows"] == [{}, {"figure": "text"}]
    assert street.agent("finance").call("get_loose", customer_id="boyd")["rows"][0] == {"figure": 7000}


def test_an_exception_keeps_its_row_from_the_caller(boyd):
    for tool in ("get_crash", "get_complaint"):
        section = boyd.call(tool, customer_id="boyd")
        assert section["status"] == "unavailable" and "Ames" not in str(section)
    assert "Ames" not in boyd.error("crash", parcel_id="101")


def test_a_tool_or_resource_that_returns_all_rows_shows_only_the_callers(boyd):
    assert boyd.call("list_all", parcel_id="101") == {"result": [OWN]}
    text = boyd.request("resources/read", uri="test://payments/101")["contents"][0]["text"]
    assert "of Boyd" in text and not any(word in text for word in ("Ames", "Cole", "misfiled", "margin"))
    assert boyd.call("other_shapes", parcel_id="101") == {"all": [], "within": {"payments": [OWN]}}


def test_a_tool_shows_a_former_owner_only_the_records_that_bear_their_id(street):
    shown = street.agent("homeowner", "ames").call("list_about_101", parcel_id="102")["result"]
    assert [one["memo"] for one in shown] == ["of Ames"]


def test_a_hidden_field_is_not_in_a_tools_schema(street, boyd):
    assert "margin" in str(street.agent("finance").tools()["list_all"])
    assert "margin" not in str(boyd.tools())


def test_a_tool_fails_whose_one_record_is_anothers(boyd):
    assert "Ames" not in boyd.error("first_payment", parcel_id="101")
    assert "failed" in boyd.error("invented_packet", parcel_id="101")


@pytest.mark.parametrize("tool", ["cached_packet", "cached_section", "cached_handle", "cached_context"])
def test_what_was_read_for_one_caller_cannot_be_served_to_the_next(street, boyd, tool):
    assert "Ames" in str(street.agent("finance").call(tool, parcel_id="101"))
    assert "Ames" not in boyd.error(tool, parcel_id="101")


def test_a_plugin_reads_no_more_than_its_caller(street, boyd):
    assert "No parcel" in boyd.error("next_door", parcel_id="101")
    assert street.agent("subcontractor", "boyd").call("beyond_scope", parcel_id="101") == "[]"


def test_a_plugin_learns_only_of_the_callers_customers_and_parcels(street):
    ames = street.agent("homeowner", "ames")
    assert ames.call("holders", parcel_id="101") == {"now": [], "reaches": [False, True, False, False]}
    assert street.agent("lender", "ames", "cole").call("homes", customer_id="cole") == {
        "result": ["test:103"]
    }


def test_a_suppressed_parcels_personal_fields_leave_a_tools_result(street):
    admin = street.agent("admin")
    assert admin.call("phone_of", parcel_id="101") == {"contact": {"phone": "555-0100"}}
    street.run("parcel", "suppress", "test:101")
    assert admin.call("phone_of", parcel_id="101") == {"contact": {}}
    assert "phone" not in admin.call("list_unconfined")["result"][0]
