"""Calls and reads: what is repeated, and how failures are told."""

import asyncio

import pytest
from mcp import MCPError, types

from builderhelp.host import (
    Credential,
    Host,
    HostError,
    OutcomeUnknown,
    RequestRefused,
    ResourceNotFound,
    TokenRefused,
    Unreachable,
)
from tests.host.sdk_server import tool

TEXT = {"type": "string"}
NEEDS_SCOPE = (403, {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="checklist:write"'})


@pytest.fixture(autouse=True)
def catalog(sdk):
    claims_idempotence = tool("put")
    claims_idempotence.annotations.idempotent_hint = True
    sdk.tools = [tool("read", read_only=True), tool("write", idempotency_key=TEXT), claims_idempotence]


@pytest.mark.parametrize(
    ("name", "arguments"),
    [("write", {}), ("write", {"idempotency_key": ""}), ("put", {"idempotency_key": "k"}), ("unlisted", {})],
)
async def test_a_write_without_a_key_that_the_tool_takes_is_never_repeated(alice, sdk, name, arguments):
    sdk.faults["tools/call"] = ["lose the answer"]
    with pytest.raises(OutcomeUnknown, match="may or may not have run"):
        await alice.call(name, arguments)
    assert len(sdk.calls) == 1


async def test_a_write_whose_answer_cannot_be_resumed_does_not_count_as_unsent(alice, sdk):
    sdk.faults["tools/call"] = ["die in mid-answer"]
    with pytest.raises(OutcomeUnknown):
        await alice.call("write")


@pytest.mark.parametrize("status", [429, 502, 503, 504])
async def test_a_write_is_not_repeated_after_a_gateways_error(alice, sdk, status):
    sdk.faults["tools/call"] = [status]
    with pytest.raises(OutcomeUnknown, match=str(status)):
        await alice.call("write")
    assert sdk.requests.count("tools/call") == 1


@pytest.mark.parametrize(("name", "arguments"), [("read", {}), ("write", {"idempotency_key": "k"})])
async def test_a_read_or_a_keyed_write_is_repeated_unchanged(alice, sdk, name, arguments):
    sdk.faults["tools/call"] = ["lose the answer"]
    assert not (await alice.call(name, arguments)).is_error
    assert sdk.calls == [(name, arguments)] * 2


async def test_a_write_that_times_out_is_not_repeated(sdk):
    async def hang(params):
        await asyncio.Event().wait()

    sdk.on_call = hang
    async with Host(timeout=1.5) as host:
        with pytest.raises(OutcomeUnknown, match="in time"):
            await host.user(sdk.url, "alice", "alice").call("write")
    assert len(sdk.calls) == 1


async def test_a_retry_waits_as_long_as_the_server_asks(alice, sdk, clock):
    sdk.faults["tools/call"] = [(429, {"Retry-After": "3"}), (429, {"Retry-After": "3600"})]
    with pytest.raises(Unreachable, match="429"):
        await alice.call("read")
    assert clock.sleeps == [3]


async def test_an_unreachable_server_is_tried_four_times_and_named_without_secrets(host, clock, dead_url):
    with pytest.raises(Unreachable) as caught:
        await host.user(dead_url + "?key=secret", "alice", "alice").call("write")
    assert f"Cannot reach {dead_url} " in str(caught.value)
    assert clock.sleeps == [0.25, 0.5, 1]


async def test_a_refused_token_is_named_as_such_and_never_shown(host, sdk):
    sdk.refused_tokens.add("s3cret")
    with pytest.raises(TokenRefused, match="refused the token") as caught:
        await host.user(sdk.url, "alice", "s3cret").tools()
    assert "s3cret" not in str(caught.value) + repr(Credential("s3cret"))
    with pytest.raises(TokenRefused, match="needs a token"):
        await host.user(sdk.url, "alice").tools()


async def test_a_step_up_fetches_the_list_again_and_then_writes_once(host, sdk):
    class Tokens:
        credential = Credential("alice.1")

        async def current(self):
            return self.credential

        async def renew(self, refused, challenge):
            self.credential = Credential("alice.2", frozenset(challenge.scopes))
            return self.credential

    sdk.faults["tools/call"] = [NEEDS_SCOPE]
    await host.user(sdk.url, "alice", Tokens()).call("write")
    assert host.counts.misses == {"first": 1, "scopes": 1}
    assert len(sdk.calls) == 1


async def test_a_missing_scope_is_named_and_drops_the_list(alice, host, sdk):
    sdk.faults["tools/call"] = [NEEDS_SCOPE]
    with pytest.raises(TokenRefused, match="checklist:write"):
        await alice.call("write")
    await alice.tools()
    assert host.counts.misses == {"first": 1, "refused": 1}


async def test_a_listed_tool_that_the_server_disowns_drops_the_list(alice, host, sdk):
    async def disown(params):
        raise MCPError(types.INVALID_PARAMS, "Unknown tool")

    sdk.on_call = disown
    with pytest.raises(RequestRefused, match="Unknown tool"):
        await alice.call("read")
    await alice.tools()
    assert host.counts.misses == {"first": 1, "refused": 1}


async def test_a_call_from_a_shared_list_has_its_headers_and_its_result_checked(alice, host, sdk):
    schema = {"type": "object", "required": ["region"]}
    sdk.scope = "public"
    sdk.tools = [tool("find", output_schema=schema, region={**TEXT, "x-mcp-header": "Region"})]
    await alice.tools()
    bob = host.user(sdk.url, "bob", "bob")
    await bob.call("find", {"region": "west"})
    assert (sdk.requests.count("tools/list"), sdk.requests.count("tools/call")) == (1, 1)
    with pytest.raises(HostError, match="Invalid structured content"):
        await bob.call("find")


async def test_a_null_argument_is_sent(alice, sdk):
    await alice.call("write", {"deadline": None})
    assert sdk.calls == [("write", {"deadline": None})]


async def test_a_question_goes_to_the_principal_whose_call_raised_it(sdk):
    async def confirm(params):
        if params.input_responses:
            return types.CallToolResult(content=[], structured_content=params.input_responses["sure"].content)
        question = types.ElicitRequestFormParams(
            message="Sure?", requested_schema={"type": "object", "properties": {"who": TEXT}}
        )
        return types.InputRequiredResult(input_requests={"sure": types.ElicitRequest(params=question)})

    async def ask(principal, question):
        return types.ElicitResult(action="accept", content={"who": f"{principal}: {question.message}"})

    sdk.on_call = confirm
    async with Host(ask=ask) as host:
        result = await host.user(sdk.url, "bob", "bob").call("write")
    assert result.structured_content == {"who": "bob: Sure?"}


@pytest.mark.parametrize("code", [-32002, -32602])
async def test_both_codes_mean_a_missing_resource(alice, sdk, code):
    sdk.missing_code = code
    assert (await alice.read("note://here")).contents[0].text == "hello"
    with pytest.raises(ResourceNotFound, match="note://gone") as caught:
        await alice.read("note://gone")
    assert caught.value.code == code


async def test_a_failing_read_is_not_a_missing_resource(alice, sdk):
    sdk.missing_code = types.INTERNAL_ERROR
    with pytest.raises(RequestRefused) as caught:
        await alice.read("note://gone")
    assert not isinstance(caught.value, ResourceNotFound)


@pytest.mark.parametrize(
    "url", ["", "127.0.0.1:8000/mcp", "ftp://127.0.0.1/", "http://", "http://127.0.0.1:99999"]
)
def test_a_malformed_url_is_refused_at_once(host, url):
    with pytest.raises(HostError, match="must look like"):
        host.user(url, "alice")
