"""A caller who speaks MCP to the real endpoint, in this process and with no token."""

from typing import Any

import msgspec

from builderhelp.engine.admission import Admission
from builderhelp.mcp.endpoint import Endpoint
from builderhelp.mcp.exchange import Exchange
from builderhelp.mcp.listings import LISTS
from builderhelp.mcp.messages import VERSION

_META = {"io.modelcontextprotocol/protocolVersion": VERSION, "io.modelcontextprotocol/clientCapabilities": {}}


class Visitor(Exchange):
    def __init__(self, endpoint: Endpoint, admission: Admission) -> None:
        self._endpoint = endpoint
        self.admission = admission
        self.headers = None

    @property
    def serves_older(self) -> bool:
        return False

    async def send(self, message: bytes | None) -> None:
        """A visitor asks for no progress and opens no stream, so nothing comes ahead of a reply."""

    def abandon(self) -> None:
        """There is no connection to drop."""

    async def readmit(self) -> Admission:
        return self.admission

    async def ask(self, method: str, **params: Any) -> Any:
        """The whole JSON-RPC reply."""
        services = self._endpoint.services
        self.now = services.clock()
        message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": {**params, "_meta": _META}}
        reply = await self._endpoint.answer(self, msgspec.json.encode(message))
        services.trail.records.clear()  # nobody writes them out, and a full trail would refuse all calls
        return msgspec.json.decode(reply.body)

    async def listed(self, method: str) -> list[Any]:
        """Every page of one of the four lists."""
        items, cursor = [], None
        while True:
            page = (await self.ask(method, cursor=cursor))["result"]
            items += page[LISTS[method][0]]
            if (cursor := page.get("nextCursor")) is None:
                return items
