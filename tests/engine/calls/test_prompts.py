"""Prompts, and the completion of their arguments."""

import pytest

from builderhelp.testing import ScratchSite
from tests.mcp.wire import CAPABILITIES, plugin

PLUGIN = plugin('''
    async def rooms(context, typed):
        if typed == "ask":
            await context.ask(reply=Sample("Which room?"))
        return [f"{typed}{n}" for n in range(int(typed))]

    @prompt(scope="property:read", complete={"room": rooms})
    async def inspect(
        parcel: Parcel,
        room: Annotated[str, describe("Where to look")],
        floor: int = 1,
        trade: Literal["paint", "plumbing", "roofing"] | None = None,
    ) -> list[Any]:
        """Plans an inspection."""
        return [f"{parcel.id} {room} {floor + 1}", Message(Image(b"i", "image/png"), "assistant")]

    @prompt(scope="property:read")
    async def greet(customer: Customer) -> str:
        return customer.id

    @prompt(**OPEN)
    async def broken() -> Any:
        return 7
''')
INSPECT = {"type": "ref/prompt", "name": "inspect"}
GREET = {"type": "ref/prompt", "name": "greet"}
PACKET = {"type": "ref/resource", "uri": "builderhelp://parcels/{parcel_id}/packet"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("prompts") / "site") as site:
        site.write("plugins/probe.py", PLUGIN)
        site.add_customer("ames", "test:11")
        site.add_customer("amory", "test:12", "test:20")
        yield site


@pytest.fixture(scope="module")
def owner(site):
    return site.agent("homeowner", "ames")


def suggest(agent, ref, name, value):
    return agent.request("completion/complete", ref=ref, argument={"name": name, "value": value})[
        "completion"
    ]


def test_arguments_are_listed_from_the_function(owner):
    (listed,) = (one for one in owner.request("prompts/list")["prompts"] if one["name"] == "inspect")
    required = {argument["name"]: argument["required"] for argument in listed["arguments"]}
    assert required == {"parcel_id": True, "room": True, "floor": False, "trade": False}
    assert listed["arguments"][1]["description"] == "Where to look"


def test_text_arguments_become_their_types_and_the_result_becomes_messages(owner):
    arguments = {"parcel_id": "11", "room": "hall", "floor": "2"}
    result = owner.request("prompts/get", name="inspect", arguments=arguments)
    assert result["description"] == "Plans an inspection."
    assert result["messages"] == [
        {"role": "user", "content": {"type": "text", "text": "test:11 hall 3"}},
        {"role": "assistant", "content": {"type": "image", "data": "aQ==", "mimeType": "image/png"}},
    ]


def test_optional_argument_left_blank_in_a_form_is_not_given(owner):
    arguments = {"parcel_id": "11", "room": "hall", "floor": "", "trade": ""}
    result = owner.request("prompts/get", name="inspect", arguments=arguments)
    assert result["messages"][0]["content"]["text"] == "test:11 hall 2"


@pytest.mark.parametrize(
    ("name", "arguments", "code"),
    [("greet", {"customer_id": "amory"}, -32602), ("greet", {}, -32602), ("broken", {}, -32603)],
)
def test_prompt_that_cannot_be_made_is_an_error(owner, name, arguments, code):
    assert owner.post("prompts/get", name=name, arguments=arguments).json()["error"]["code"] == code


@pytest.mark.parametrize("ref", [INSPECT, PACKET])
@pytest.mark.parametrize("typed", ["1", "test:1"])
def test_parcel_ids_are_suggested_from_within_reach(site, owner, ref, typed):
    assert suggest(owner, ref, "parcel_id", typed)["values"] == ["test:11"]
    assert suggest(site.agent("office"), ref, "parcel_id", typed)["values"] == ["test:11", "test:12"]


def test_customer_ids_are_suggested_from_within_reach(site, owner):
    assert suggest(owner, GREET, "customer_id", "am")["values"] == ["ames"]
    assert suggest(site.agent("office"), GREET, "customer_id", "am")["values"] == ["ames", "amory"]


def test_choices_are_suggested(owner):
    assert suggest(owner, INSPECT, "trade", "p") == {"values": ["paint", "plumbing"], "hasMore": False}


@pytest.mark.parametrize(("count", "has_more"), [(100, False), (101, True)])
def test_own_completer_is_cut_to_a_hundred(owner, count, has_more):
    completion = suggest(owner, INSPECT, "room", str(count))
    assert (len(completion["values"]), completion["hasMore"]) == (100, has_more)


@pytest.mark.parametrize(
    ("ref", "name"), [(INSPECT, "colour"), (GREET | {"name": "no"}, "x"), (PACKET | {"uri": "no"}, "x")]
)
def test_completing_what_does_not_exist_is_invalid_params(owner, ref, name):
    response = owner.post("completion/complete", ref=ref, argument={"name": name, "value": ""})
    assert response.json()["error"]["code"] == -32602


def test_completion_never_asks_for_input(owner):
    argument, meta = {"name": "room", "value": "ask"}, {CAPABILITIES: {"sampling": {}}}
    assert "error" in owner.post("completion/complete", ref=INSPECT, argument=argument, _meta=meta).json()
