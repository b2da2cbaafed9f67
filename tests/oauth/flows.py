"""A client and a person's browser, over plain HTTP, on a site of invented records."""

import base64
import hashlib
import json
import re
import secrets
import subprocess
from urllib.parse import parse_qsl, urlencode, urlsplit

import httpx2
import pytest

from builderhelp.testing import ScratchSite

CALLBACK = "http://127.0.0.1:9/callback"  # never visited: the tests read the Location header
VERIFIER = "v" * 43
CHALLENGE = base64.urlsafe_b64encode(hashlib.sha256(VERIFIER.encode()).digest()).rstrip(b"=").decode()
PASSWORD = "cedar lintel morning"


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("sign_in") / "site") as site:
        site.add_rows(
            "lots", [{"parcel": "1", "acres": "0.4"}, {"parcel": "2", "acres": "2"}], "--scope=property:read"
        )
        site.add_rows("crew_notes", [{"parcel": "1", "note": "Gate sticks"}])
        site.add_customer("ames", "test:1")
        site.add_customer("bell", "test:2")
        yield site


@pytest.fixture
def served(shared_site):
    """One site for a module. Each test leaves its clock and settings as they were."""
    yield shared_site
    shared_site.seconds_ahead = 0
    shared_site.write("builderhelp.toml", "")


def records_of(site):
    return site.server.app.worker.site.store.records


def is_stored(site, secret):
    """Another process looks, since closing a file here would drop SQLite's locks on it."""
    return subprocess.run(["grep", "-rqFe", secret, site.folder / "data"]).returncode != 1


def query_of(url):
    return dict(parse_qsl(urlsplit(url).query))


def claims_of(token):
    return json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))


def status_of(site, token, path="/mcp"):
    return site.agent_with(token, path).post("tools/list").status_code


def error_of(response):
    return response.status_code, response.json()["error"]


def parcels_of(site, token):
    return [parcel["parcel_id"] for parcel in site.agent_with(token).call("find_parcels")["parcels"]]


def ticked_scopes(page):
    return re.findall(r'name="scope" value="([^"]+)" checked', page.text)


def invite(site, role="homeowner", customers=("ames",), name=None):
    name = name or f"{secrets.token_hex(4)}@example.com"
    options = [f"--customer={customer}" for customer in customers]
    return name, site.run("user", "invite", name, "--role", role, *options, "--url", site.url).strip()


class Browser:
    def __init__(self, site):
        self.site = site
        self.http = httpx2.Client(base_url=site.url, verify=False, trust_env=False)

    def get(self, url):
        return self.http.get(url)

    def csrf_of(self, url):
        return re.search(r'name="csrf" value="(.+?)"', self.get(url).text)[1]

    def submit(self, url, action=None, **fields):
        return self.http.post(action or url, data={"csrf": self.csrf_of(url), **fields})

    def is_signed_in(self):
        return self.get("/account").status_code == 200


class Person(Browser):
    """Signed in by a one-time link, which spares the test a password hash."""

    def __init__(self, site, role="homeowner", customers=("ames",)):
        super().__init__(site)
        self.name, self.invitation = invite(site, role, customers)
        self.submit(site.run("user", "link", self.name, "--url", site.url).strip())

    def allow(self, url, scopes=None):
        """Leaves the boxes as they come, unless given `scopes`. Returns what is sent to the client."""
        ticked = ticked_scopes(self.get(url))
        answer = self.submit(url, decision="allow", scope=ticked if scopes is None else scopes)
        return query_of(answer.headers["location"])


class App:
    def __init__(self, site, client_id=None, secret=None, **metadata):
        self.site, self.id, self.secret = site, client_id, secret
        if client_id is None:
            registered = register(site, **metadata).json()
            self.id, self.secret = registered["client_id"], registered.get("client_secret")

    def url(self, **changes):
        parameters = {
            "response_type": "code",
            "client_id": self.id,
            "redirect_uri": CALLBACK,
            "state": "xyz",
            "code_challenge": CHALLENGE,
            "code_challenge_method": "S256",
            "resource": f"{self.site.url}/mcp",
        } | changes
        given = {name: value for name, value in parameters.items() if value is not None}
        return f"{self.site.url}/oauth/authorize?{urlencode(given, doseq=True)}"

    def post(self, path="/oauth/token", **form):
        form = {"client_id": self.id, "client_secret": self.secret, **form}
        return self.site.http.post(
            self.site.url + path, data={k: v for k, v in form.items() if v is not None}
        )

    def redeem(self, code, **changes):
        form = {"code": code, "redirect_uri": CALLBACK, "code_verifier": VERIFIER} | changes
        return self.post(grant_type="authorization_code", **form)

    def connect(self, person, **changes):
        return self.redeem(person.allow(self.url(**changes))["code"]).json()

    def refresh(self, tokens, **form):
        return self.post(grant_type="refresh_token", refresh_token=tokens["refresh_token"], **form)


def register(site, **metadata):
    usual = {"client_name": "Test agent", "redirect_uris": [CALLBACK], "token_endpoint_auth_method": "none"}
    return site.http.post(f"{site.url}/oauth/register", json=usual | metadata)


def added_app(site, *options):
    added = json.loads(site.run("client", "add", "Nightly report", *options, "--json"))
    return App(site, added["client_id"], added["client_secret"])
