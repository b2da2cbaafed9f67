"""Tokens for a script and for a person's agent, and a sign-in by password."""

import base64
import hashlib
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any
from urllib.parse import urlencode

import httpx2
import msgspec

from benchmarks import BenchmarkError
from benchmarks.interfaces.timing import Bench, Timing
from benchmarks.processes import Server, run
from benchmarks.site import BUILDERHELP, Site

_CALLBACK = "http://127.0.0.1:9/callback"  # never visited: the code is read from the redirect
_MOST_REFRESHES = 500  # a consent is allowed 600 an hour


def _submit(browser: httpx2.Client, url: str, **fields: str) -> httpx2.URL:
    """Fills in a page's form, and returns where it leads."""
    csrf = re.findall(r'name="csrf" value="(.+?)"', browser.get(url).raise_for_status().text)[0]
    answer = browser.post(url, data={"csrf": csrf, **fields})
    if not answer.has_redirect_location:
        raise BenchmarkError(f"A form was refused with {answer.status_code}.")
    return httpx2.URL(answer.headers["location"])


@contextmanager
def person(
    site: Site, server: Server, role: str = "office"
) -> Iterator[tuple[httpx2.Client, Callable[[], None]]]:
    """A new person's browser, and a step that signs them in afresh."""
    name, password = f"{secrets.token_hex(4)}@example.com", secrets.token_urlsafe()
    origin = server.url.removesuffix("/mcp")
    link = run([BUILDERHELP, "user", "invite", name, "--role", role, "--url", origin], site.environment)
    with httpx2.Client(base_url=origin, trust_env=False, timeout=60) as browser:
        _submit(browser, link.strip(), password=password, again=password)

        def sign_in() -> None:
            browser.cookies.clear()
            _submit(browser, "/sign-in", name=name, password=password)

        yield browser, sign_in


def measure(bench: Bench) -> Iterator[Timing]:
    def add_client(*options: str) -> dict[str, str]:
        added = msgspec.json.decode(
            run([BUILDERHELP, "client", "add", *options, "--json"], bench.site.environment)
        )
        return {key: added[key] for key in ("client_id", "client_secret")}

    def tokens(client: dict[str, str], **form: str) -> Any:
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        bench.connection.request("POST", "/oauth/token", urlencode(client | form).encode(), headers)
        answer = msgspec.json.decode(bench.connection.getresponse().read())
        if "access_token" not in answer:
            raise BenchmarkError(f"No token was issued: {answer}")
        return answer

    script, agent = add_client("script", "--role=office"), add_client("agent", "--redirect-uri", _CALLBACK)
    verifier = secrets.token_urlsafe()
    query = {
        "response_type": "code",
        "client_id": agent["client_id"],
        "redirect_uri": _CALLBACK,
        "code_challenge": base64.urlsafe_b64encode(hashlib.sha256(verifier.encode()).digest()).rstrip(b"="),
        "code_challenge_method": "S256",
    }
    with person(bench.site, bench.server) as (browser, sign_in):
        yield bench.time("a password sign-in, with its page", lambda step: sign_in())
        back = _submit(
            browser, f"/oauth/authorize?{urlencode(query)}", decision="allow", scope="property:read"
        )
    code = {"code": back.params["code"], "redirect_uri": _CALLBACK, "code_verifier": verifier}
    held = tokens(agent, grant_type="authorization_code", **code)

    def refresh(step: int) -> None:
        held.update(tokens(agent, grant_type="refresh_token", refresh_token=held["refresh_token"]))

    yield bench.time("a token by refresh", refresh, _MOST_REFRESHES)
    yield bench.time(
        "a token by client credentials", lambda step: tokens(script, grant_type="client_credentials")
    )
