import json

import pytest

from builderhelp.testing import ScratchSite


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("home") / "site") as site:
        rows = [
            {"parcel": "1", "who": "ann", "item": "Roof", "cost": "812.5"},
            {"parcel": "1", "who": "bob", "item": "Pool", "cost": "1"},
            {"parcel": "2", "who": "bob", "item": "Deck", "cost": "1"},
        ]
        site.add_rows("warranties", rows, "--customer=who", "--scope=warranty:read")
        site.add_customer("ann", "test:1")
        yield site


def texts(agent, name, **arguments):
    messages = agent.request("prompts/get", name=name, arguments=arguments)["messages"]
    return [message["content"]["text"] for message in messages]


@pytest.mark.parametrize(
    ("role", "names"),
    [
        ("homeowner", ["draw_review", "handover_summary", "progress_update", "warranty_question"]),
        ("lender", ["draw_review", "handover_summary", "progress_update"]),
        ("subcontractor", ["handover_summary", "progress_update"]),
    ],
)
def test_each_role_has_the_prompts_of_its_scopes_and_each_works(home, role, names):
    agent = home.agent(role, "ann")
    assert [prompt["name"] for prompt in agent.request("prompts/list")["prompts"]] == names
    for name in names:
        assert json.loads(texts(agent, name, parcel_id="1")[1])["parcel_id"] == "test:1"


def test_a_prompt_carries_the_question_and_only_the_callers_records(home):
    task, records = texts(
        home.agent("homeowner", "ann"), "warranty_question", parcel_id="1", question="{roof}?"
    )
    assert "The question: {roof}?" in task
    (row,) = json.loads(records)["sections"]["warranties"]["rows"]
    assert row == {"parcel": "1", "who": "ann", "item": "Roof"}


def test_a_prompt_about_a_neighbour_is_refused_like_one_about_no_parcel(home):
    ann = home.agent("homeowner", "ann")
    neighbour, nowhere = (
        ann.post("prompts/get", name="handover_summary", arguments={"parcel_id": parcel}).json()["error"]
        for parcel in ("test:2", "test:3")
    )
    assert neighbour["message"] == nowhere["message"].replace("test:3", "test:2")


async def test_the_official_client_completes_a_parcel_and_gets_the_prompt(home):
    from mcp.types import PromptReference

    async with home.agent("homeowner", "ann").client() as client:
        reference = PromptReference(type="ref/prompt", name="handover_summary")
        (parcel,) = (await client.complete(reference, {"name": "parcel_id", "value": ""})).completion.values
        prompt = await client.get_prompt("handover_summary", {"parcel_id": parcel})
    assert "Roof" in prompt.messages[1].content.text
