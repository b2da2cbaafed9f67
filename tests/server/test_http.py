"""What is decided before a message is read: token, host, origin, method, size and rate."""

import pytest

from builderhelp.server.http_exchange import MAX_BODY_BYTES
from builderhelp.testing import ScratchSite
from tests.mcp.wire import failure, headers_of, message


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory, short_cut):
    with ScratchSite(tmp_path_factory.mktemp("route") / "site", short_cut=short_cut) as site:
        yield site


@pytest.fixture
def site(shared_site):
    yield shared_site
    shared_site.seconds_ahead = 0
    shared_site.write("builderhelp.toml", "")


@pytest.fixture(scope="module")
def office(shared_site):
    return shared_site.agent("office")


@pytest.mark.parametrize("path", ["/mcp", "/mcp/strict"])
def test_challenge_leads_to_metadata_that_names_this_url_and_the_same_scopes(site, path):
    response = site.http.post(site.url + path, json=message("tools/list"))
    challenge = response.headers["www-authenticate"]
    location = f"{site.url}/.well-known/oauth-protected-resource{path}"
    assert response.status_code == 401
    assert f'resource_metadata="{location}"' in challenge and "error=" not in challenge
    metadata = site.http.get(location).json()
    assert metadata["resource"] == site.url + path
    assert f'scope="{" ".join(metadata["scopes_supported"])}"' in challenge


@pytest.mark.parametrize(
    "value", ["Bearer", "Bearer a.b.c", "Basic YTpi", b'Bearer \xff"', "Bearer e30.e30."]
)
def test_anything_but_a_good_token_is_401(office, value):
    response = office.post("tools/list", {"Authorization": value})
    assert response.status_code == 401 and 'error="invalid_token"' in response.headers["www-authenticate"]


def test_token_is_refused_once_expired_though_it_was_remembered(site):
    agent = site.agent_with(site.run("token", "--role=office", "--expires=1m").strip())
    assert agent.post("tools/list").status_code == 200
    site.seconds_ahead = 61
    assert agent.post("tools/list").status_code == 401


def test_token_of_another_site_is_refused(site, tmp_path):
    with ScratchSite(tmp_path / "other") as other:
        assert site.agent_with(other.token("admin")).post("tools/list").status_code == 401


def test_token_in_the_url_is_not_read(site, office):
    assert site.http.post(f"{office.url}?access_token={office.token}", json={}).status_code == 401


@pytest.mark.parametrize(
    ("header", "value", "status"),
    [
        ("Host", "localhost:1", 200),
        ("Host", "[::1]:8000", 200),
        ("Host", "rebound.example", 403),
        ("Host", "localhost.rebound.example", 403),
        ("Host", "rebound.example@localhost", 403),
        ("Origin", "http://localhost:6274", 200),
        ("Origin", "https://app.example", 403),
        ("Origin", "http://127.0.0.1.app.example", 403),
        ("Origin", "null", 403),
        ("Origin", "http://[", 403),
    ],
)
def test_new_site_answers_loopback_hosts_and_origins_alone(office, header, value, status):
    assert office.post("tools/list", {header: value}).status_code == status


def test_allowed_origin_gets_cors_headers_even_on_a_challenge(site, office):
    site.write("builderhelp.toml", 'allowed_origins = ["https://app.example"]')
    response = office.post("tools/list", {"Origin": "https://app.example", "Authorization": None})
    assert response.status_code == 401
    assert response.headers["access-control-allow-origin"] == "https://app.example"
    assert "WWW-Authenticate" in response.headers["access-control-expose-headers"]
    refused = office.post("tools/list", {"Origin": "https://other.example"})
    assert refused.status_code == 403 and "access-control-allow-origin" not in refused.headers


def test_preflight_needs_no_token_and_allows_the_headers_asked_for(site, office):
    asked = "authorization, mcp-method, mcp-param-region"
    headers = {"Origin": "http://localhost:6274", "Access-Control-Request-Headers": asked}
    response = site.http.options(office.url, headers=headers)
    assert response.is_success and response.headers["access-control-allow-headers"] == asked
    assert "POST" in response.headers["access-control-allow-methods"]


def test_public_url_is_the_one_named_in_a_challenge(site, office):
    site.write("builderhelp.toml", 'public_url = "https://records.example"')
    response = office.post("tools/list", {"Host": "spoofed.example", "Authorization": None})
    assert 'resource_metadata="https://records.example/' in response.headers["www-authenticate"]


@pytest.mark.parametrize("method", ["DELETE", "PUT", "HEAD"])
def test_other_http_methods_are_405(site, office, method):
    assert site.http.request(method, office.url, headers=headers_of(office.token, "x")).status_code == 405


def test_session_id_is_ignored_and_not_echoed(office):
    response = office.post("tools/list", {"Mcp-Session-Id": "abc", "Last-Event-ID": "3"})
    assert response.status_code == 200 and "mcp-session-id" not in response.headers


def test_routing_header_given_twice_is_refused(site, office):
    headers = [*headers_of(office.token, "tools/call").items(), ("Mcp-Method", "tools/list")]
    assert failure(site.http.post(office.url, json=message("tools/list"), headers=headers)) == (400, -32020)


def test_oversize_body_is_413_and_one_under_the_limit_is_served(office):
    assert office.post("tools/list", padding="x" * (MAX_BODY_BYTES - 1000)).status_code == 200
    assert office.post("tools/list", padding="x" * 4 * MAX_BODY_BYTES).status_code == 413


def test_caller_over_the_rate_gets_429_and_others_do_not(site, office):
    hasty = site.agent("office", subject="hasty")
    site.write("builderhelp.toml", "rate_limit = 0.01")
    responses = [hasty.post("tools/list") for _ in range(2)]
    assert [response.status_code for response in responses] == [200, 429]
    assert int(responses[1].headers["retry-after"]) >= 1
    assert site.agent("office", subject="patient").post("tools/list").status_code == 200


@pytest.mark.parametrize("path", ["/healthz", "/readyz"])
def test_health_needs_no_token(site, path):
    assert site.http.get(site.url + path).json() == {"status": "ok"}
