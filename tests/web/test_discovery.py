import pytest

from tests.oauth.flows import App, Person, added_app, status_of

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


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
@pytest.mark.parametrize("is_basic", [True, False])
def test_a_program_gets_a_token_from_the_documents_alone(served, host, is_basic):
    app, base = added_app(served, "--role=office"), served.url.replace("127.0.0.1", host)
    resource = served.http.get(f"{base}{RESOURCE}/mcp").json()
    endpoint = served.http.get(resource["authorization_servers"][0] + SERVER).json()["token_endpoint"]
    posted = {} if is_basic else {"client_id": app.id, "client_secret": app.secret}

    def ask(**more):
        form = {"grant_type": "client_credentials", **posted, **more}
        return served.http.post(endpoint, data=form, auth=(app.id, app.secret) if is_basic else None).json()

    spellings = [resource["resource"], f"{served.url}/mcp", served.url.replace("127.0.0.1", "localhost")]
    for issued in (ask(), ask(scope="checklist:write"), *(ask(resource=one) for one in spellings)):
        assert status_of(served, issued["access_token"]) == 200
    assert ask(resource="http://localhost:1/mcp")["error"] == "invalid_target"


def test_a_name_that_no_file_can_have_is_not_found(site):
    statuses = [
        site.http.get(f"{site.url}/assets/{name}").status_code for name in ("site.css", "%00", "a" * 300)
    ]
    assert statuses == [200, 404, 404]
