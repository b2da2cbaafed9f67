"""Input requests, and the sealed state that carries their answers."""

import base64

import pytest
from mcp import types

from builderhelp.engine.calls.call import ANSWER_SECONDS
from builderhelp.testing import ScratchSite
from tests.mcp.wire import CAPABILITIES, failure, plugin

PLUGIN = plugin("""
    class Choice(Struct):
        colour: Literal["red", "blue"]
        coats: int = 2
        note: str | None = None

    @tool(**OPEN)
    async def paint(context: Context, room: str, floor: int = 1) -> str:
        choice = (await context.ask(choice=Form("Which colour?", Choice)))["choice"]
        if choice is None:
            return "declined"
        agreed = (await context.ask(terms=Visit("Read this", "https://terms.example")))["terms"]
        return f"{room} {choice.colour} {choice.coats} {agreed}"

    @resource("test://choice", **OPEN, fresh_for="1m")
    async def chosen(context: Context) -> str:
        return (await context.ask(choice=Form("Which colour?", Choice)))["choice"].colour
""")
ABLE = {CAPABILITIES: {"elicitation": {"form": {}, "url": {}}}}
BLUE = {"choice": {"action": "accept", "content": {"colour": "blue"}}}
AGREED = {"terms": {"action": "accept"}}
HALL = {"room": "hall", "floor": 2}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("asking") / "site") as site:
        site.write("plugins/probe.py", PLUGIN)
        yield site


@pytest.fixture(scope="module")
def agent(site):
    return site.agent("office", subject="pat")


def paint(agent, arguments=HALL, **params):
    return agent.post("tools/call", name="paint", arguments=arguments, _meta=ABLE, **params).json()


@pytest.fixture
def state(agent):
    """After the first answer."""
    first = paint(agent)["result"]["requestState"]
    return paint(agent, inputResponses=BLUE, requestState=first)["result"]["requestState"]


def test_form_is_flat_and_the_request_for_it_is_not_cacheable(agent):
    result = paint(agent)["result"]
    schema = result["inputRequests"]["choice"]["params"]["requestedSchema"]
    assert result["resultType"] == "input_required" and "ttlMs" not in result
    assert [field["type"] for field in schema["properties"].values()] == ["string", "integer", "string"]
    assert schema["required"] == ["colour"]


def test_another_worker_finishes_the_call_whatever_the_order_of_its_arguments(site, agent, state):
    with ScratchSite(site.folder) as other:
        reordered = dict(reversed(HALL.items()))
        reply = paint(other.agent_with(agent.token), reordered, inputResponses=AGREED, requestState=state)
    assert reply["result"]["content"][0]["text"] == "hall blue 2 True"


def test_state_cannot_be_read(state):
    assert b"blue" not in base64.urlsafe_b64decode(state + "===")


def test_earlier_answer_cannot_be_replaced(agent, state):
    red = {"choice": {"action": "accept", "content": {"colour": "red"}}}
    assert (
        "blue"
        in paint(agent, inputResponses=AGREED | red, requestState=state)["result"]["content"][0]["text"]
    )


def test_altered_state_is_refused(agent, state):
    for altered in (state[::-1], state[4:], state + "AAAA", "", "é"):
        assert paint(agent, inputResponses=AGREED, requestState=altered)["error"]["code"] == -32602


def test_state_suits_no_other_caller_or_arguments(site, agent, state):
    for reply in (
        paint(site.agent("office", subject="sam"), inputResponses=AGREED, requestState=state),
        paint(agent, {"room": "attic"}, inputResponses=AGREED, requestState=state),
    ):
        assert "another call's" in reply["error"]["message"]


def test_state_expires(site, agent, state, monkeypatch):
    monkeypatch.setattr(site, "seconds_ahead", ANSWER_SECONDS + 1)
    assert "expired" in paint(agent, inputResponses=AGREED, requestState=state)["error"]["message"]


def test_missing_answer_is_asked_for_again(agent, state):
    reply = paint(agent, inputResponses={"other": {}}, requestState=state)
    assert list(reply["result"]["inputRequests"]) == ["terms"]


def test_answer_that_does_not_fit_its_form_is_invalid_params(agent):
    error = paint(agent, inputResponses={"choice": {"action": "accept", "content": {"colour": 7}}})["error"]
    assert error["code"] == -32602 and "colour" in error["message"]


@pytest.mark.parametrize("action", ["decline", "cancel"])
def test_refusal_reaches_the_plugin_as_none(agent, action):
    assert (
        paint(agent, inputResponses={"choice": {"action": action}})["result"]["content"][0]["text"]
        == "declined"
    )


def test_empty_elicitation_capability_means_forms_alone(agent):
    meta = {CAPABILITIES: {"elicitation": {}}}
    response = agent.post("tools/call", name="paint", arguments=HALL, inputResponses=BLUE, _meta=meta)
    assert failure(response) == (400, -32021)
    assert response.json()["error"]["data"] == {"requiredCapabilities": {"elicitation": {"url": {}}}}


def test_resource_that_rests_on_an_answer_is_not_cached(agent):
    result = agent.request("resources/read", uri="test://choice", inputResponses=BLUE, _meta=ABLE)
    assert (result["contents"][0]["text"], result["ttlMs"], result["cacheScope"]) == ("blue", 0, "private")


async def test_official_client_answers_each_round(agent):
    async def answer(_, request):
        return types.ElicitResult(
            action="accept", content={"colour": "red"} if request.mode == "form" else None
        )

    async with agent.client(elicitation_callback=answer) as client:
        assert (await client.call_tool("paint", HALL)).content[0].text == "hall red 2 True"
