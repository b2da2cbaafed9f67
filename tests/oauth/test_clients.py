import json

import pytest

from builderhelp.oauth import clients
from builderhelp.oauth.clients import redirect_matches
from tests.oauth.flows import CALLBACK, App, Person, error_of, register


@pytest.mark.parametrize(
    "uri",
    [
        "javascript:alert(1)",
        "JavaScript:alert(1)",
        "data:text/html,x",
        "file:///notes",
        "http://agent.example/back",
        "http://localhost.agent.example/back",
        "http://localhost@agent.example/back",
        "https://agent.example\\@other.example/",
        "https://agent.example/back#part",
        "https://*.agent.example/back",
        "https://agent.example:port/back",
        "https://[/",
        "/back",
        None,
    ],
)
def test_an_unsafe_or_missing_redirect_uri_does_not_register(served, uri):
    assert error_of(register(served, redirect_uris=[uri] if uri else [])) == (400, "invalid_redirect_uri")


@pytest.mark.parametrize(
    ("registered", "asked", "matches"),
    [
        ("http://localhost/back", "http://localhost:50123/back", True),
        ("http://127.0.0.1:1/back", "http://127.0.0.1:2/back", True),
        ("http://[::1]/back", "http://[::1]:2/back", True),
        ("http://127.0.0.1:33418", "http://127.0.0.1:2", True),
        ("cursor://app/back", "cursor://app/back", True),
        ("http://localhost/back", "http://localhost:2/back?more", False),
        ("http://localhost/back", "http://localhost:2@agent.example/back", False),
        ("https://agent.example/back", "https://agent.example:8443/back", False),
        ("https://agent.example/back", "https://agent.example/back/", False),
    ],
)
def test_a_redirect_uri_matches_exactly_but_for_a_loopback_port(registered, asked, matches):
    assert redirect_matches(registered, asked) == matches


@pytest.mark.parametrize("uri", ["cursor://anysphere.cursor-mcp/oauth/callback", "com.example.app:/back"])
def test_an_app_with_a_private_scheme_gets_its_code(served, uri):
    app = App(served, redirect_uris=[uri])
    answer = Person(served).submit(app.url(redirect_uri=uri), decision="allow", scope="property:read")
    assert answer.headers["location"].startswith(f"{uri}?code=")


def test_what_the_server_lacks_is_dropped_not_refused(served):
    answer = register(
        served,
        grant_types=["authorization_code", "urn:ietf:params:oauth:grant-type:jwt-bearer"],
        token_endpoint_auth_method="private_key_jwt",
        scope="anything",
        client_name="Line\none\u202e",
    )
    assert answer.status_code == 201
    registered = answer.json()
    assert registered["grant_types"] == ["authorization_code", "refresh_token"]
    assert (registered["token_endpoint_auth_method"], registered["client_name"]) == ("none", "Line one")
    assert "client_secret" not in registered


@pytest.mark.parametrize("body", [b"", b"[]", b"\xff", b'{"redirect_uris": "x"}', b'{"x":' + b"[" * 50_000])
def test_what_is_not_metadata_is_refused(served, body):
    answer = served.http.post(f"{served.url}/oauth/register", content=body)
    assert error_of(answer) == (400, "invalid_client_metadata")


def test_an_unused_registration_expires_and_a_used_one_stays(served):
    unused, used = App(served), App(served)
    tokens = used.connect(Person(served))
    served.seconds_ahead = clients.UNUSED_SECONDS + 1
    assert used.refresh(tokens).status_code == 200
    assert error_of(unused.refresh(tokens)) == (401, "invalid_client")


def test_registration_is_rate_limited_and_counted_as_deprecated(site, limited):
    site = limited(site, registrations_an_hour=2)
    answers = [register(site) for _ in range(3)]
    assert [answer.status_code for answer in answers] == [201, 201, 429]
    assert int(answers[-1].headers["retry-after"]) <= 3600
    assert json.loads(site.run("report", "--json"))["deprecated"]["dynamic client registration"]["calls"] == 2
    site.seconds_ahead = 3601
    assert register(site).status_code == 201


def test_registration_can_be_switched_off(served):
    served.write("builderhelp.toml", "[sign_in]\ndynamic_registration = false")
    assert register(served).status_code == 403
    assert (
        "registration_endpoint"
        not in served.http.get(f"{served.url}/.well-known/oauth-authorization-server").json()
    )


def test_the_list_of_clients_holds_no_secret(served):
    added = json.loads(served.run("client", "add", "Portal", "--redirect-uri", CALLBACK, "--json"))
    for listed in (served.run("client", "list"), served.run("client", "list", "--json")):
        assert added["client_id"] in listed
        assert added["client_secret"] not in listed
