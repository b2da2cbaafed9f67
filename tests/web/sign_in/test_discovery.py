import pytest

from tests.oauth.flows import App, Person

RESOURCE = "/.well-known/oauth-protected-resource"
SERVER = "/.well-known/oauth-authorization-server"


@pytest.mark.parametrize(("suffix", "path"), [("", "/mcp"), ("/mcp", "/mcp"), ("/mcp/strict", "/mcp/strict")])
def test_the_challenge_and_both_documents_name_the_same_scopes(served, suffix, path):
    resource, server = (served.http.get(served.url + at).json() for at in (RESOURCE + suffix, SERVER))
    challenge = served.http.post(served.url + path).headers["www-authenticate"]
    assert resource["resource"] == served.url + path
    assert resource["authorization_servers"] == [server["issuer"]] == [served.url]
    assert resource["scopes_supported"] == server["scopes_supported"] != []
    assert f'scope="{" ".join(server["scopes_supported"])}"' in challenge


@pytest.mark.parametrize(
    "path", [RESOURCE, SERVER, "/oauth/token", "/oauth/register", "/oauth/revoke", "/oauth/keys"]
)
def test_a_web_page_may_call_what_programs_call(served, path):
    origin = {"origin": "https://inspector.example", "access-control-request-method": "POST"}
    preflight = served.http.options(served.url + path, headers=origin)
    assert (preflight.status_code, preflight.headers["access-control-allow-origin"]) == (204, "*")
    assert "Authorization" in preflight.headers["access-control-allow-headers"]
    method = "GET" if path in (RESOURCE, SERVER, "/oauth/keys") else "POST"
    answer = served.http.request(method, served.url + path, headers=origin)
    assert answer.headers["access-control-allow-origin"] == "*"
    assert "WWW-Authenticate" in answer.headers["access-control-expose-headers"]


def test_no_header_changes_the_issuer(served):
    forged = {"host": "other.example", "x-forwarded-host": "other.example"}
    assert served.http.get(served.url + SERVER, headers=forged).status_code == 403
    served.write("builderhelp.toml", 'public_url = "https://records.example.com"')
    assert (
        served.http.get(served.url + SERVER, headers=forged).json()["issuer"] == "https://records.example.com"
    )


def test_a_tool_beyond_the_token_but_within_the_role_names_the_missing_scope(served):
    tokens = App(served).connect(Person(served, "office", ()), scope="permits:read")
    answer = served.agent_with(tokens["access_token"]).post(
        "tools/call", name="get_lots", arguments={"parcel_id": "1"}
    )
    assert answer.status_code == 403
    assert 'error="insufficient_scope"' in answer.headers["www-authenticate"]
    assert 'scope="permits:read property:read"' in answer.headers["www-authenticate"]
