import asyncio
import gzip

import httpx2
import pytest

from builderhelp.oauth import fetching
from builderhelp.oauth.clients import BadMetadata
from builderhelp.oauth.documents import is_document_url
from tests.oauth.flows import App, Person, status_of
from tests.oauth.hosting import DOCUMENT, DOCUMENT_URL, PUBLIC_ADDRESS, hosted


async def test_the_checked_address_is_fetched_under_the_hosts_name():
    documents, requests = hosted()
    assert (await documents.fetch(DOCUMENT_URL, 0)).name == "Porch"
    [request] = requests
    assert request.url.host == PUBLIC_ADDRESS
    assert request.headers["host"] == request.extensions["sni_hostname"] == "agent.example"


@pytest.mark.parametrize(
    "address",
    ["127.0.0.1", "10.1.2.3", "192.168.0.9", "169.254.7.7", "100.64.0.1", "0.0.0.0", "224.0.0.9", "::1",
     "fd00::1", "fe80::1", "::ffff:10.1.2.3", "64:ff9b::a01:203", "2002:a01:203::1"],
)  # fmt: skip
async def test_a_name_with_any_private_address_is_not_fetched(address):
    documents, requests = hosted(addresses=[PUBLIC_ADDRESS, address])
    with pytest.raises(BadMetadata, match="not at a public address"):
        await documents.fetch(DOCUMENT_URL, 0)
    assert requests == []


@pytest.mark.parametrize(
    "url",
    ["http://a.example/c", "https://a.example", "https://a.example/", "https://u@a.example/c",
     "https://a.example/../c", "https://a.example/c#part"],
)  # fmt: skip
def test_a_documents_url_is_https_with_a_plain_path(url):
    assert not is_document_url(url)


@pytest.mark.parametrize(
    ("response", "reason"),
    [
        (httpx2.Response(302, headers={"location": "https://other.example/c"}), "HTTP 302"),
        (httpx2.Response(200, json=DOCUMENT | {"padding": "x" * 20_000}), "over 16384 bytes"),
        (
            httpx2.Response(200, content=gzip.compress(b"{}"), headers={"content-encoding": "gzip"}),
            "compressed",
        ),
        (httpx2.Response(200, json=DOCUMENT | {"client_id": "https://other.example/c"}), "its own URL"),
        (httpx2.Response(200, json=DOCUMENT | {"client_name": None}), "no client_name"),
        (httpx2.Response(200, json=DOCUMENT | {"redirect_uris": ["javascript:x"]}), "no usable URI"),
        (httpx2.Response(200, text="<html>"), "Not a JSON object"),
    ],
)
async def test_a_bad_answer_is_refused_with_its_reason(response, reason):
    documents, requests = hosted(lambda _: response)
    with pytest.raises(BadMetadata, match=reason):
        await documents.fetch(DOCUMENT_URL, 0)
    assert len(requests) == 1


async def test_a_host_that_never_answers_is_given_up_on(monkeypatch):
    monkeypatch.setattr(fetching, "FETCH_SECONDS", 0.01)
    documents, _ = hosted(lambda _: asyncio.Event().wait())
    with pytest.raises(BadMetadata, match="took over"):
        await documents.fetch(DOCUMENT_URL, 0)


@pytest.mark.parametrize(
    ("header", "lifetime"), [("", 600), ("max-age=5", 5), ("max-age=9999999", 86400), ("no-store", 0)]
)
async def test_a_document_is_kept_as_long_as_it_says_up_to_a_day(header, lifetime):
    documents, _ = hosted(lambda _: httpx2.Response(200, json=DOCUMENT, headers={"cache-control": header}))
    client = await documents.fetch(DOCUMENT_URL, 100)
    assert documents.cached(DOCUMENT_URL, 99 + lifetime) == client
    assert documents.cached(DOCUMENT_URL, 100 + lifetime) is None


def test_an_outage_of_the_documents_host_signs_no_one_out(served):
    app, person = App(served, DOCUMENT_URL), Person(served)
    served.server.app.authority.documents, _ = hosted()
    tokens = app.connect(person)
    served.server.app.authority.documents, _ = hosted(lambda _: httpx2.Response(503))
    assert "HTTP 503" in person.get(app.url()).text
    assert status_of(served, app.refresh(tokens).json()["access_token"]) == 200
