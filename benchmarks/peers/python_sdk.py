"""The peer on the official Python SDK: its low-level `Server`, in the app that the SDK builds for it."""

from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

import msgspec
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.transport_security import TransportSecuritySettings
from mcp_types import CallToolRequestParams
from starlette.types import ASGIApp

from benchmarks.peers.service import MOST_CACHED_TOKENS, Caller, Refused, Service, serve

Context = ServerRequestContext[Any, Any]


def build_server(service: Service, caller_of: Callable[[Any], Caller]) -> Server[Any]:
    """Its handlers return plain dictionaries, which the SDK takes without building models first."""

    @cache
    def catalog(scopes: frozenset[str]) -> dict[str, Any]:
        tools = [tool for tool in service.settings.tools if service.may_call(scopes, tool["name"])]
        return {"resultType": "complete", "tools": tools, "ttlMs": 60_000, "cacheScope": "private"}

    async def list_tools(context: Context, params: object) -> Any:
        return catalog(caller_of(context.request).scopes)

    async def call_tool(context: Context, params: CallToolRequestParams) -> Any:
        try:
            text = await service.answer(caller_of(context.request), params.name, params.arguments or {})
        except Refused as refusal:
            text, outcome = str(refusal), {"isError": True}
        else:
            outcome = {"structuredContent": msgspec.json.decode(text)}
        return {"resultType": "complete", "content": [{"type": "text", "text": text}], **outcome}

    server: Server[Any] = Server(
        "python-sdk",
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # No tool mirrors an argument into a header. Without this the SDK lists the tools inside every call.
        get_tool_input_schema=lambda name: None,
    )
    server.middleware.clear()  # The default one opens a tracing span for each request.
    return server


def build_app(service: Service) -> ASGIApp:
    @lru_cache(MOST_CACHED_TOKENS)
    def access_token(token: str, caller: Caller) -> AccessToken:
        return AccessToken(token=token, client_id=caller.subject, scopes=[], claims={"caller": caller})

    class Verifier:
        async def verify_token(self, token: str) -> AccessToken | None:
            caller = service.caller(token)
            return access_token(token, caller) if caller else None

    server = build_server(service, lambda request: request.user.access_token.claims["caller"])
    return server.streamable_http_app(
        json_response=True,
        stateless_http=True,
        transport_security=TransportSecuritySettings(enable_dns_rebinding_protection=False),
        # The verifier checks the issuer and the audience; the SDK would only name them in discovery.
        auth=AuthSettings.model_validate({"issuer_url": "http://127.0.0.1", "resource_server_url": None}),
        token_verifier=Verifier(),
    )


if __name__ == "__main__":
    serve(build_app)
