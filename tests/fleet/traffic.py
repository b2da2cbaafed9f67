"""Mixed requests and listeners, sent to the test's own gateway."""

import asyncio
import json
import random
import time
from collections import Counter
from contextlib import suppress

import httpx2

from tests.mcp.wire import headers_of, message

MAX_SECONDS = 900
MAX_REQUESTS = 400_000


class Traffic:
    """On bare streams, since an HTTP library would take more of the machine than the replicas do."""

    def __init__(self, gateway, site, token, parcels, projects):
        self._gateway, self._host, self._token = gateway, gateway.host(site), token
        self._parcels, self._projects = parcels, projects
        self._deadline = time.monotonic() + MAX_SECONDS
        self.sent = 0
        self.failures = Counter()
        self.written = set()  # the project and title of each todo that was acknowledged
        self.is_done = False

    def _next(self, chance):
        """A request's pool, method and parameters, and a text that its answer must hold."""
        parcel, draw = f"test:{chance.randint(1, self._parcels)}", chance.random()

        def call(name, **arguments):
            return "tools/call", {"name": name, "arguments": arguments}

        street = f"Street of {parcel}!"
        if draw < 0.02:
            title = f"Todo {self.sent}"
            return "quick", *call("write_todo", project_id=chance.choice(self._projects), title=title), title
        if draw < 0.05:
            return "slow", *call("find_parcels", query=parcel), parcel
        if draw < 0.15:
            return "older", *call("get_lots", parcel_id=parcel), street
        if draw < 0.25:
            return "quick", "tools/list", {}, "get_lots"
        if draw < 0.35:
            return "quick", "resources/read", {"uri": f"builderhelp://parcels/{parcel}/packet"}, street
        return "quick", *call("get_owner_packet" if draw < 0.6 else "get_lots", parcel_id=parcel), street

    def _encoded(self, pool, method, params):
        body, headers = (
            message(method, **params),
            headers_of(self._token, method, params.get("name") or params.get("uri")),
        )
        if pool == "older":
            del body["params"]["_meta"]
            headers = {"Authorization": headers["Authorization"], "MCP-Protocol-Version": "2025-11-25"}
        text = json.dumps(body)
        headers |= {"Host": self._host, "Content-Type": "application/json", "Content-Length": len(text)}
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"POST /mcp HTTP/1.1\r\n{lines}\r\n{text}".encode()

    async def send(self, seed):
        chance, writer = random.Random(seed), None
        while not self.is_done:
            assert self.sent < MAX_REQUESTS and time.monotonic() < self._deadline, self.failures
            self.sent += 1
            pool, method, params, expected = self._next(chance)
            if writer is None:
                reader, writer = await asyncio.open_connection(
                    "127.0.0.1", self._gateway.port, ssl=self._gateway.tls
                )
            writer.write(self._encoded(pool, method, params))
            first, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().lower().strip().split("\r\n")
            headers = dict(line.split(": ", 1) for line in lines)
            body = (await reader.readexactly(int(headers["content-length"]))).decode()
            succeeded = " 200 " in first and expected in body and '"isError":true' not in body
            if not succeeded or headers["x-gateway-pool"] != pool:
                self.failures[params.get("name", method), first, headers["x-gateway-pool"]] += 1
            if succeeded and params.get("name") == "write_todo":
                self.written.add((params["arguments"]["project_id"], expected))
            if headers["connection"] == "close" or self.is_done:
                writer.close()
                writer = None


class Listener:
    """Lists when a stream opens and when it is told to. It never lists because time has passed."""

    def __init__(self, http, token):
        self._http, self._token = http, token
        self.tools = set()
        self.streams = 0

    def _request(self, method, **params):
        return {"json": message(method, **params), "headers": headers_of(self._token, method)}

    async def _list(self):
        reply = (await self._http.post("/mcp", **self._request("tools/list"))).raise_for_status()
        self.tools = {tool["name"] for tool in reply.json()["result"]["tools"]}

    async def listen(self):
        request = self._request("subscriptions/listen", notifications={"toolsListChanged": True})
        while True:
            with suppress(httpx2.HTTPError):
                async with self._http.stream("POST", "/mcp", **request) as response:
                    async for line in response.raise_for_status().aiter_lines():
                        if "acknowledged" in line or "list_changed" in line:
                            await self._list()
                            self.streams += "acknowledged" in line
            await asyncio.sleep(0.1)
