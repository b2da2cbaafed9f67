import base64
import json

import pytest
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet, OctKey

from builderhelp.store.signing_keys import read_keys
from builderhelp.testing import CommandFailed
from tests.oauth.flows import App, Person, added_app, claims_of, status_of


def signed(site, claims, **header):
    stored = site.server.run(read_keys(site.server.app.worker.site.store))[-1]
    key = ECKey.import_key(stored.jwk)
    header = {"alg": "ES256", "typ": "at+jwt", "kid": stored.id} | header
    if header["alg"] == "none":
        parts = [
            base64.urlsafe_b64encode(json.dumps(part).encode()).rstrip(b"=") for part in (header, claims)
        ]
        return b".".join([*parts, b""]).decode()
    if header["alg"] == "HS256":
        return jwt.encode(
            header, claims, OctKey.import_key(json.dumps(key.as_dict(private=False)).encode().hex())
        )
    return jwt.encode(header, claims, key)


@pytest.fixture(scope="module")
def claims(shared_site):
    answer = added_app(shared_site, "--role=office").post(grant_type="client_credentials")
    return claims_of(answer.json()["access_token"])


@pytest.mark.parametrize(
    ("changed", "header"),
    [
        ({"aud": "https://other.example/mcp"}, {}),
        ({"iss": "https://other.example"}, {}),
        ({"exp": 1}, {}),
        ({}, {"alg": "none"}),
        ({}, {"alg": "HS256"}),
        ({}, {"typ": "JWT"}),
        ({}, {"kid": "unknown"}),
    ],
)
def test_a_token_that_is_wrong_in_one_way_is_refused(served, claims, changed, header):
    assert status_of(served, signed(served, claims)) == 200
    assert status_of(served, signed(served, claims | changed, **header)) == 401


def test_an_altered_token_and_another_sites_are_refused(served, site, claims):
    head, _, signature = signed(served, claims).split(".")
    body = signed(served, claims | {"role": "admin"}).split(".")[1]
    for token in (f"{head}.{body}.{signature}", site.token("admin"), "a.b.c", "W10.W10.", "e30.e30.e30"):
        assert status_of(served, token) == 401


def test_a_copy_of_the_site_at_another_address_refuses_its_tokens(served, claims):
    token = signed(served, claims)
    assert status_of(served, token) == 200
    served.write("builderhelp.toml", 'public_url = "https://staging.example.com"')
    assert status_of(served, token) == 401


def test_rotating_signs_no_one_out_and_retiring_a_key_ends_its_tokens(served):
    app = App(served)
    before = app.connect(Person(served))
    served.run("keys", "rotate")
    after = app.refresh(before).json()
    published = served.http.get(f"{served.url}/oauth/keys").json()
    assert not any("d" in key for key in published["keys"])
    old, new = [
        jwt.decode(t["access_token"], KeySet.import_key_set(published)).header["kid"] for t in (before, after)
    ]
    assert [key["id"] for key in json.loads(served.run("keys", "list", "--json"))] == [old, new]
    assert [status_of(served, one["access_token"]) for one in (before, after)] == [200, 200]
    with pytest.raises(CommandFailed, match="rotate"):
        served.run("keys", "retire", new)
    served.run("keys", "retire", old)
    assert [status_of(served, one["access_token"]) for one in (before, after)] == [401, 200]
