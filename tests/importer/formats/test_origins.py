import asyncio
import gzip
import os
import ssl
import subprocess
import sys
import threading
import traceback

import pytest

from builderhelp.api import SiteError
from builderhelp.importer import download, origins
from builderhelp.importer.origins import gathered, shown

ROLL = b"Parcel,Work\n101,Roof\n"


async def gather(*places):
    async with gathered(list(map(str, places))) as found:
        return found, [path.read_bytes() for path in found.paths]


def reply(body=ROLL, status=200, **headers):
    headers = {"content_length": len(body), "connection": "close", **headers}
    lines = (f"{name.replace('_', '-')}: {value}\r\n" for name, value in headers.items() if value is not None)
    return f"HTTP/1.1 {status} X\r\n{''.join(lines)}\r\n".encode() + body


@pytest.fixture
async def serve(monkeypatch):
    """Starts a server on loopback that gives some replies in turn, and returns its address."""
    monkeypatch.setenv("no_proxy", "*")
    servers = []

    async def serve(*replies, tls=None):
        waiting = list(replies)

        async def answer(reader, writer):
            serve.requests.append(await reader.readuntil(b"\r\n\r\n"))
            writer.write(sent := waiting.pop(0))
            await (writer.drain() if sent else reader.read())
            writer.close()

        servers.append(server := await asyncio.start_server(answer, "127.0.0.1", 0, ssl=tls))
        return f"{'https' if tls else 'http'}://127.0.0.1:{server.sockets[0].getsockname()[1]}"

    serve.requests = []
    yield serve
    for server in servers:
        server.close()


async def test_a_pattern_gives_its_files_in_order_and_is_remembered_from_any_folder(save, monkeypatch):
    for name in ("b.csv", "a.csv", "~$a.csv", ".a.csv", "old.csv/c.txt"):
        save(name, f"jobs [2024]/{name}")
    monkeypatch.chdir(save("", "jobs [2024]/x").parent)
    found, contents = await gather("*.csv", "a.csv", "~$a.csv")
    assert (found.name, contents) == ("*.csv and 1 more", [b"a.csv", b"b.csv"])
    monkeypatch.chdir("/")
    assert (await gather(*found.remembered))[0].digest == found.digest


async def test_the_digest_follows_the_contents_alone(save, tmp_path):
    async def digest():
        return (await gather(tmp_path / "*.csv"))[0].digest

    save("1", "a.csv")
    before = await digest()
    os.utime(save("1", "a.csv"), (0, 0))
    assert await digest() == before
    save("2", "a.csv")
    changed = await digest()
    save("", "b.csv")
    assert len({before, changed, await digest()}) == 3


async def test_a_link_is_remembered_as_the_link(save, tmp_path):
    (link := tmp_path / "latest.csv").symlink_to(save(ROLL))
    assert (await gather(link))[0].remembered == (str(link),)


async def test_a_pipe_is_copied_and_nothing_is_remembered(save, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[ROLL]).start()
    found, contents = await gather(pipe, save("x"))
    assert (contents, found.remembered, found.paths[0].exists()) == ([ROLL, b"x"], (), False)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("*.xlsx", "no file fits"),
        ("gone.csv", "gone.csv: it cannot be read"),
        ("", "folder"),
        ("*", "over 1 files"),
    ],
)
async def test_a_place_without_usable_files_is_refused(save, tmp_path, monkeypatch, name, message):
    monkeypatch.setattr(origins, "MAX_FILES", 1)
    for each in ("a.csv", "b.csv", "~$a.xlsx"):
        save(each, each)
    with pytest.raises(SiteError, match=message):
        await gather(tmp_path / name)


def test_gathering_files_loads_no_reader_and_no_http_library():
    code = "import sys, builderhelp.importer.origins; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"httpx2", "python_calamine", "charset_normalizer"} & set(loaded.split())


@pytest.mark.parametrize(
    "replies",
    [
        [reply()],
        [reply(b"", 302, location="/moved"), reply()],
        [reply(gzip.compress(ROLL), content_encoding="gzip")],
    ],
    ids=["plain", "moved", "compressed"],
)
async def test_an_address_is_downloaded_for_the_length_of_the_block(serve, replies):
    site = await serve(*replies)
    found, contents = await gather(address := f"{site}/roll.csv?key=hush")
    assert (contents, found.name, found.remembered) == ([ROLL], f"{site}/roll.csv", (address,))
    assert (found.paths[0].name, found.paths[0].exists()) == ("roll.csv", False)


async def test_a_password_goes_to_its_own_server_alone(serve):
    site = await serve(reply(b"", 302, location=await serve(reply())))
    await gather(site.replace("//", "//dana:hush@"))
    assert [b"authorization" in request.lower() for request in serve.requests] == [True, False]


@pytest.fixture
def certificate(tmp_path):
    key, public = tmp_path / "key.pem", tmp_path / "certificate.pem"
    made = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test -days 1"
    arguments = [*made.split(), "-addext", "subjectAltName=IP:127.0.0.1", "-keyout", key, "-out", public]
    subprocess.run(["openssl", *arguments], check=True, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(public, key)
    return context, str(public)


async def test_https_needs_a_trusted_certificate_and_is_never_left(serve, certificate, monkeypatch):
    context, authority = certificate
    site = await serve(reply(), reply(b"", 302, location=await serve(reply())), tls=context)
    with pytest.raises(SiteError, match="certificate is not trusted"):
        await gather(site)
    monkeypatch.setenv("SSL_CERT_FILE", authority)
    assert (await gather(site))[1] == [ROLL]
    with pytest.raises(SiteError, match="redirects to an address that is not https"):
        await gather(site)
    assert len(serve.requests) == 2


FAULTS = {
    "HTTP 404": [reply(status=404)],
    "HTTP 403. Use a link": [reply(status=403)],
    "HTTP 206": [reply(status=206)],
    "broke off": [reply(content_length=99)],
    "broke off before": [reply(b"5\r\nParce\r\n", content_length=None, transfer_encoding="chunked")],
    "broke off before its end": [reply(gzip.compress(ROLL)[:-9], content_encoding="gzip")],
    "an empty file": [reply(b"")],
    "is over": [reply(content_length=1001)],
    "it is over": [reply(b"x" * 1001, content_length=None)],
    ": it is over": [reply(gzip.compress(b"x" * 1001), content_encoding="gzip")],
    "first of several pages": [reply(link='</roll.csv?page=2>; rel="next"')],
    "redirects more than": [reply(b"", 302, location="/again?key=hush")] * 6,
}


@pytest.mark.parametrize("message", FAULTS)
async def test_less_than_the_whole_file_is_refused_without_the_secret(serve, monkeypatch, message):
    monkeypatch.setattr(download, "MAX_DOWNLOAD_BYTES", 1000)
    address = (await serve(*FAULTS[message])).replace("//", "//dana:hush@") + "/roll.csv?key=hush"
    with pytest.raises(SiteError, match=message) as refusal:
        await gather(address)
    assert "hush" not in "".join(traceback.format_exception(refusal.value))


@pytest.mark.parametrize(
    ("limit", "message"), [("MAX_SILENCE_SECONDS", "was silent"), ("MAX_DOWNLOAD_SECONDS", "took over")]
)
async def test_a_server_that_stalls_is_given_up(serve, monkeypatch, limit, message):
    monkeypatch.setattr(download, limit, 0.2)
    with pytest.raises(SiteError, match=message):
        await gather(await serve(b""))


async def test_an_unfit_address_is_refused_before_anything_is_asked(serve, monkeypatch):
    site = await serve(reply())
    with pytest.raises(SiteError, match=r"first 1,000 rows.*/api/views/ab12-cd34/rows\.csv"):
        await gather(f"{site}/resource/ab12-cd34.json")
    monkeypatch.setattr(download, "is_loopback_host", lambda host: False)
    for address in (site, site.replace("http", "ftp")):
        with pytest.raises(SiteError, match="not an https address"):
            await gather(address)
    assert serve.requests == []


@pytest.mark.parametrize(
    "address",
    [
        "https://dana:hush@files.example/a.csv?key=hush#hush",
        "https://dana:hush/hush@hush@files.example/a.csv",
        "https://dana:hush?hush@files.example/a.csv",
        "https://dana:hush/hush#hush@files.example/a.csv",
        "https://files.example/a.csv;session=hush",
    ],
)
def test_an_address_is_shown_without_its_secrets(address):
    assert shown(address) in ("https://files.example/a.csv", "https://...")
