"""Each way in which a request can be wrong gets the spec's status and code."""

import base64
import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builderhelp.testing import ScratchSite
from tests.mcp.wire import CAPABILITIES, META, complaint, failure, headers_of, message, plugin

VERSION_KEY = "io.modelcontextprotocol/protocolVersion"
PLUGIN = plugin("""
    @tool(**OPEN)
    async def route(
        region: Annotated[str, header("Region")] | None = None,
        floor: Annotated[int, header("Floor")] | None = None,
        urgent: Annotated[bool, header("Urgent")] | None = None,
    ) -> str:
        return "routed"

    @tool(**OPEN)
    async def sample(context: Context) -> str:
        return (await context.ask(reply=Sample("Hello")))["reply"]

    @tool(scope="permits:read", unconfined=True)
    async def permits() -> str:
        return "permits"

    @resource("test://permits/{kind}", scope="permits:read", unconfined=True)
    async def permit_notes(kind: str) -> str:
        return kind

    @prompt(scope="permits:read", unconfined=True)
    async def about_permits(kind: str) -> str:
        return kind
""")


@pytest.fixture(scope="module")
def site(tmp_path_factory, short_cut):
    with ScratchSite(tmp_path_factory.mktemp("errors") / "site", short_cut=short_cut) as site:
        site.write("plugins/probe.py", PLUGIN)
        site.add_customer("ames", "test:1")
        yield site


@pytest.fixture(scope="module")
def admin(site):
    return site.agent("admin")


def send(site, agent, body, method="tools/list", name=None):
    content = body if isinstance(body, bytes) else json.dumps(body)
    return site.http.post(agent.url, content=content, headers=headers_of(agent.token, method, name))


def wrapped(text):
    return f"=?base64?{base64.b64encode(text.encode()).decode()}?="


@pytest.mark.parametrize(
    "headers",
    [
        {"Mcp-Method": "tools/list"},
        {"Mcp-Method": "TOOLS/CALL"},
        {"Mcp-Method": None},
        {"Mcp-Name": "permits"},
        {"Mcp-Name": wrapped("permits")},
        {"Mcp-Name": "=?base64?!?="},
        {"Mcp-Name": None},
        {"MCP-Protocol-Version": "2025-11-25"},
        {"MCP-Protocol-Version": None},
    ],
    ids=str,
)
def test_header_that_disagrees_with_the_body_is_refused_by_name(admin, headers):
    response = admin.post("tools/call", headers, name="route")
    assert failure(response) == (400, -32020)
    assert next(iter(headers)) in complaint(response)
    assert response.json()["id"] == 1


def test_name_header_may_be_wrapped_in_base64(admin):
    uri = "test://permits/señal"
    result = admin.post("resources/read", {"Mcp-Name": wrapped(uri)}, uri=uri).json()["result"]
    assert result["contents"][0]["text"] == "señal"


@pytest.mark.parametrize(
    ("arguments", "header", "is_accepted"),
    [
        ({"region": "west"}, {"Mcp-Param-Region": "west"}, True),
        ({"region": " señal\n"}, {"mcp-param-region": wrapped(" señal\n")}, True),
        ({"region": ""}, {"Mcp-Param-Region": ""}, True),
        ({"region": None}, {}, True),
        ({"floor": 42}, {"Mcp-Param-Floor": "42.0"}, True),
        ({"urgent": False}, {"Mcp-Param-Urgent": "false"}, True),
        ({}, {"Mcp-Param-Unknown": "ignored"}, True),
        ({"region": "west"}, {}, False),
        ({"region": "west"}, {"Mcp-Param-Region": "West"}, False),
        ({"region": "é"}, {"Mcp-Param-Region": "é".encode()}, False),
        ({}, {"Mcp-Param-Region": "west"}, False),
        ({"floor": 42}, {"Mcp-Param-Floor": "43"}, False),
        ({"floor": 42}, {"Mcp-Param-Floor": "sNaN"}, False),
        ({"urgent": True}, {"Mcp-Param-Urgent": "1"}, False),
    ],
    ids=ascii,
)
def test_param_header_must_mirror_its_argument(admin, arguments, header, is_accepted):
    response = admin.post("tools/call", header, name="route", arguments=arguments)
    if is_accepted:
        assert response.json()["result"]["content"][0]["text"] == "routed"
    else:
        assert failure(response) == (400, -32020)


def test_missing_capability_is_named(admin):
    response = admin.post("tools/call", name="sample")
    assert failure(response) == (400, -32021)
    assert response.json()["error"]["data"] == {"requiredCapabilities": {"sampling": {}}}


def test_unsupported_version_lists_the_supported_ones(admin):
    response = admin.post(
        "tools/list", {"MCP-Protocol-Version": "2099-01-01"}, _meta={VERSION_KEY: "2099-01-01"}
    )
    assert failure(response) == (400, -32022)
    assert response.json()["error"]["data"] == {
        "requested": "2099-01-01",
        "supported": admin.request("server/discover")["supportedVersions"],
    }


@pytest.mark.parametrize(
    "params", [{}, {"_meta": {VERSION_KEY: "2026-07-28"}}, {"_meta": {CAPABILITIES: {}}}]
)
def test_missing_meta_is_invalid_params(site, admin, params):
    response = send(site, admin, message("tools/list") | {"params": params})
    assert failure(response) == (400, -32602)
    assert CAPABILITIES in complaint(response)


@pytest.mark.parametrize(
    "method", ["ping", "tasks/list", "logging/setLevel", "initialize", "resources/subscribe", "no/such"]
)
def test_unknown_or_removed_method_is_not_found(admin, method):
    assert failure(admin.post(method)) == (404, -32601)


@pytest.mark.parametrize(
    ("method", "params"),
    [
        ("tools/call", {"name": "no_such"}),
        ("tools/call", {}),
        ("prompts/get", {"name": "no_such"}),
        ("prompts/get", {"name": "about_permits"}),
        ("prompts/get", {"name": "about_permits", "arguments": []}),
        ("resources/read", {"uri": "test://nothing"}),
        ("resources/read", {"uri": "builderhelp://parcels/test:404/packet"}),
        ("resources/read", {}),
        ("tools/list", {"cursor": "made up"}),
        ("completion/complete", {}),
        ("subscriptions/listen", {}),
    ],
    ids=str,
)
def test_naming_nothing_that_exists_is_invalid_params(admin, method, params):
    error = admin.post(method, **params).json()["error"]
    assert error["code"] == -32602
    if "uri" in params:
        assert error["data"] == {"uri": params["uri"]}


@pytest.mark.parametrize(
    "arguments",
    [{}, {"parcel_id": 7}, {"parcel_id": "x" * 5000}, {"parcel_id": "1", "parcel": "1"}, ["1"], "1", None],
    ids=lambda arguments: str(arguments)[:40],
)
def test_bad_arguments_are_a_result_that_says_how_to_mend_the_call(admin, arguments):
    response = admin.post("tools/call", name="get_owner_packet", arguments=arguments)
    result = response.json()["result"]
    assert (response.status_code, result["isError"]) == (200, True)
    assert "Call again with: parcel_id (string), sections (array, optional)" in result["content"][0]["text"]


SCOPED = [
    ("tools/call", {"name": "permits"}),
    ("resources/read", {"uri": "test://permits/roof"}),
    ("prompts/get", {"name": "about_permits", "arguments": {"kind": "roof"}}),
]


@pytest.mark.parametrize(("method", "params"), SCOPED)
def test_scope_that_the_role_has_and_the_token_lacks_is_asked_for(site, method, params):
    response = site.agent("office", scopes=["property:read"]).post(method, **params)
    assert response.status_code == 403
    challenge = response.headers["www-authenticate"]
    assert 'error="insufficient_scope"' in challenge and 'scope="permits:read property:read"' in challenge


@pytest.mark.parametrize(
    ("body", "code"),
    [
        (b"", -32700),
        (b"{", -32700),
        (b"\xff\xfe{}", -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"\xff"}', -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"\\ud800"}', -32700),
        (b'{"jsonrpc":"2.0","id":1,"method":"tools/list"}{}', -32700),
        (b"[" * 200_000, -32600),
        (b"null", -32600),
        ([], -32600),
        ([message("tools/list")], -32600),
        ({"jsonrpc": "2.0", "id": 1, "result": {}}, -32600),
        (message("tools/list") | {"jsonrpc": "1.0"}, -32600),
        (message("tools/list", id=None), -32600),
        (message("tools/list", id=1.5), -32600),
        (message("tools/list", id=True), -32600),
        (message(7), -32600),
        (message("tools/list") | {"params": []}, -32602),
        (message("tools/list", cursor=7), -32602),
        (message("tools/list", _meta=META | {CAPABILITIES: "all"}), -32602),
    ],
    ids=lambda value: ascii(value)[:60],
)
def test_body_that_is_not_one_request_gets_400(site, admin, body, code):
    assert failure(send(site, admin, body)) == (400, code)


@pytest.mark.parametrize("depth", [500, 990, 5000, 100_000])
@pytest.mark.parametrize("place", ["arguments", "inputResponses", "_meta"])
def test_deep_nesting_is_never_the_servers_fault(site, admin, depth, place):
    meta = META | {CAPABILITIES: {"sampling": {}}}
    given = {"_meta": meta | {"traceparent": "HERE"}} if place == "_meta" else {place: {"x": {"y": "HERE"}}}
    body = json.dumps(message("tools/call", name="sample", **{"_meta": meta, **given}))
    nested = body.replace('"HERE"', "[" * depth + "]" * depth).encode()
    assert send(site, admin, nested, "tools/call", "sample").status_code in (200, 400)


@pytest.mark.parametrize("id", [0, -1, 2**70, "", 'a"\n'])
def test_id_comes_back_as_sent(site, admin, id):
    assert send(site, admin, message("tools/list", id)).json()["id"] == id


def test_notification_is_accepted_without_a_body(site, admin):
    response = send(site, admin, {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {}})
    assert (response.status_code, response.content) == (202, b"")


ANYTHING = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=8),
    lambda inner: (
        st.lists(inner, max_size=3)
        | st.dictionaries(st.sampled_from(["parcel_id", "kind", "cursor", "query", "name", "value"]), inner)
    ),
    max_leaves=5,
)
WELL_FORMED = [
    *SCOPED,
    ("tools/call", {"name": "get_owner_packet"}),
    ("tools/call", {"name": "find_parcels"}),
    ("tools/call", {"name": "route"}),
    ("prompts/list", {}),
    (
        "completion/complete",
        {"ref": {"type": "ref/prompt", "name": "about_permits"}, "argument": {"name": "kind", "value": ""}},
    ),
]
FIELDS = ["arguments", "cursor", "requestState", "inputResponses", "argument", "ref", "_meta"]


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(request=st.sampled_from(WELL_FORMED), field=st.sampled_from(FIELDS), value=ANYTHING)
def test_no_value_in_params_is_a_server_error(site, admin, request, field, value):
    method, params = request
    body = message(method, **params | {field: value})
    response = send(site, admin, body, method, params.get("name") or params.get("uri"))
    assert response.status_code in (200, 400)
    assert response.json().get("error", {}).get("code") != -32603
    assert "log has the cause" not in response.text
