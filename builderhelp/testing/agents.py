"""A caller in a test: plain HTTP for exact assertions, or the official client."""

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import httpx2

from builderhelp.mcp.messages import VERSION


class Agent:
    def __init__(self, url: str, token: str, http: httpx2.Client) -> None:
        self.url = url
        self.token = token
        self._http = http

    def _message(self, method: str, params: dict[str, Any], headers: dict[str, str | None]) -> dict[str, Any]:
        meta = {
            "io.modelcontextprotocol/protocolVersion": VERSION,
            "io.modelcontextprotocol/clientCapabilities": {},
            **params.get("_meta", {}),
        }
        all_headers = {
            "Authorization": f"Bearer {self.token}",
            "Accept": "application/json, text/event-stream",
            "MCP-Protocol-Version": VERSION,
            "Mcp-Method": method,
            "Mcp-Name": params.get("name") or params.get("uri"),
            **headers,
        }
        return {
            "json": {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": meta}},
            "headers": {name: value for name, value in all_headers.items() if value is not None},
        }

    def post(
        self, method: str, headers: dict[str, str | None] | None = None, **params: Any
    ) -> httpx2.Response:
        """One well-formed request. A header given as None is left out."""
        return self._http.post(self.url, **self._message(method, params, headers or {}))

    def request(self, method: str, **params: Any) -> Any:
        """The result, which must not be a JSON-RPC error."""
        reply = self.post(method, None, **params).json()
        assert "result" in reply, reply
        return reply["result"]

    def tools(self) -> dict[str, Any]:
        return {tool["name"]: tool for tool in self.request("tools/list")["tools"]}

    def call(self, tool: str, /, **arguments: Any) -> Any:
        """The structured content, or else the text, of a call that must succeed."""
        result = self.request("tools/call", name=tool, arguments=arguments)
        assert not result["isError"], result["content"][0]["text"]
        return result["structuredContent"] if "structuredContent" in result else result["content"][0]["text"]

    def error(self, tool: str, /, **arguments: Any) -> str:
        """The text of a call that must end in `isError`."""
        result = self.request("tools/call", name=tool, arguments=arguments)
        assert result["isError"], result
        return str(result["content"][0]["text"])

    @contextmanager
    def listen(self, **notifications: Any) -> Iterator[Iterator[Any]]:
        """The messages of a `subscriptions/listen` stream, the acknowledgement first."""
        message = self._message("subscriptions/listen", {"notifications": notifications}, {})
        with self._http.stream("POST", self.url, **message) as response:
            yield (json.loads(line[5:]) for line in response.iter_lines() if line.startswith("data:"))

    @asynccontextmanager
    async def client(self, **options: Any) -> AsyncIterator[Any]:
        """The official MCP client, connected with this token."""
        from mcp import Client
        from mcp.client.streamable_http import streamable_http_client

        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {self.token}"}, timeout=30) as http,
            Client(streamable_http_client(self.url, http_client=http), **options) as client,
        ):
            yield client
