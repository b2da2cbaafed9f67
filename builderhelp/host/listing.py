"""Fetching a whole tool list, and teaching an SDK client one that it did not fetch."""

import math
from collections.abc import Callable
from typing import Any, cast

import msgspec
from mcp import Client
from mcp.client import MCPMessage, SendNext
from mcp.types import ListToolsResult, RequestParamsMeta, Tool

from builderhelp.host.cache import REPORT_KEY, CacheCounts, Listing, Tools
from builderhelp.host.errors import HostError

MAX_PAGES = 100
_TAUGHT_KEY = "builderhelp/taught"


async def fetch_listing(client: Client, clock: Callable[[], float], report: CacheCounts | None) -> Listing:
    """Every page, sorted by name, fresh for as long as the page that expires first."""
    tools: dict[str, Tool] = {}
    expires_at, public, cursor = math.inf, True, None
    meta = None if report is None else cast(RequestParamsMeta, {REPORT_KEY: msgspec.to_builtins(report)})
    for _ in range(MAX_PAGES):
        # Counted from the request, so that a slow answer cannot stretch the TTL.
        asked_at = clock()
        page = await client.list_tools(cursor=cursor, meta=meta)
        tools.update((tool.name, tool) for tool in page.tools)
        expires_at = min(expires_at, asked_at + page.ttl_ms / 1000)
        public = public and page.cache_scope == "public"
        cursor, meta = page.next_cursor, None
        if cursor is None:
            return Listing(tuple(tools[name] for name in sorted(tools)), expires_at, public)
    raise HostError(f"The server's tool list goes on past {MAX_PAGES} pages.")


async def teach(client: Client, tools: Tools) -> None:
    """The SDK takes a call's headers and its result's schema from the last list it saw: show it this one."""
    result = ListToolsResult(tools=list(tools), ttl_ms=0, cache_scope="private")
    wire = result.model_dump(by_alias=True, mode="json", exclude_none=True)
    await client.list_tools(meta=cast(RequestParamsMeta, {_TAUGHT_KEY: wire}))


async def answer_teaching(message: MCPMessage[Any], call_next: SendNext) -> dict[str, Any]:
    """Middleware that answers the request of `teach` without sending it."""
    taught: dict[str, Any] | None = message.meta.get(_TAUGHT_KEY)
    return await call_next(message) if taught is None else taught
