"""What the tests of the protocol share: short plugins, errors, streams and older clients."""

import asyncio
import json
import textwrap
import time
from collections import Counter
from contextlib import contextmanager

from builderhelp.mcp.messages import SUBSCRIPTION_ID, VERSION
from builderhelp.site.folder import find_site

CAPABILITIES = "io.modelcontextprotocol/clientCapabilities"
META = {"io.modelcontextprotocol/protocolVersion": VERSION, CAPABILITIES: {}}
DAY = 86_400
PATIENCE_SECONDS = 30

_IMPORTS = """\
import asyncio, datetime, decimal, pathlib, typing
from typing import Annotated, Any, Literal
from msgspec import Struct
from builderhelp import *
OPEN = {"scope": None, "unconfined": True}
"""
_HOOKS = """
def offered(*kinds):
    return [value for value in globals().values() if isinstance(value, kinds)]
builderhelp_tools = hookimpl(lambda: offered(Tool, Lookup))
builderhelp_resources = hookimpl(lambda: offered(Resource))
builderhelp_prompts = hookimpl(lambda: offered(Prompt))
"""


def plugin(body):
    """A plugin's text that offers whatever `body` defines. There, `**OPEN` offers it to every caller."""
    return _IMPORTS + textwrap.dedent(body) + _HOOKS


def says(name, text="", scope=None, options=""):
    """A plugin with one tool, which returns `text`."""
    return plugin(f"""
        @tool(scope={scope!r}, unconfined=True, {options})
        async def {name}() -> str:
            return {text or name!r}
    """)


def failure(response):
    """The HTTP status and the JSON-RPC code."""
    return response.status_code, response.json()["error"]["code"]


def complaint(response):
    return response.json()["error"]["message"]


def events(response):
    return [json.loads(line[5:]) for line in response.text.splitlines() if line.startswith("data:")]


def eventually(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (value := condition()):
        assert time.monotonic() < deadline, "It never happened"
        time.sleep(0.01)
    return value


def message(method, id=1, **params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": {"_meta": META, **params}}


def headers_of(token, method, name=None):
    routing = {"MCP-Protocol-Version": VERSION, "Mcp-Method": method} | ({"Mcp-Name": name} if name else {})
    return {"Authorization": f"Bearer {token}", **routing}


def older(site, token, method, version="2025-11-25", path="/mcp", **params):
    """A request as a client older than 2026-07-28 makes it."""
    headers = {"Authorization": f"Bearer {token}"} | ({"MCP-Protocol-Version": version} if version else {})
    body = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params}
    return site.http.post(site.url + path, json=body, headers=headers)


def counted(site, kind):
    """The stored counts of one kind, by name and client."""

    async def read():
        async with find_site(site.folder).open_store() as store:
            return await store.activity.many("SELECT kind, name, client, count FROM counters")

    site.settle()
    totals = Counter()
    for its_kind, name, client, count in asyncio.run(read()):
        if its_kind == kind:
            totals[name, client] += count
    return totals


class Stream:
    def __init__(self, response):
        self.response = response
        self.lines = response.iter_lines()

    def next(self):
        """The next message, or None at the stream's end."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        for line in self.lines:
            if line.startswith("data:"):
                return json.loads(line[5:])
            assert time.monotonic() < deadline, "Only keep-alives came"
        return None

    def rest(self):
        """The method of each message up to the end, with "result" for the closing one."""
        return [one.get("method", "result" if "result" in one else one) for one in iter(self.next, None)]


@contextmanager
def listening(site, token, id=1, **notifications):
    """A stream that has been acknowledged."""
    method = "subscriptions/listen"
    request = {"json": message(method, id, notifications=notifications), "headers": headers_of(token, method)}
    with site.http.stream("POST", f"{site.url}/mcp", **request) as response:
        stream = Stream(response)
        stream.acknowledgement = stream.next()
        assert stream.acknowledgement["method"] == "notifications/subscriptions/acknowledged"
        assert stream.acknowledgement["params"]["_meta"] == {SUBSCRIPTION_ID: id}
        yield stream
