"""The peer on FastMCP. It runs in a virtual environment of its own."""

# mypy: disable-error-code="import-not-found, misc"

from functools import cache, lru_cache
from typing import Any

import fastmcp
import mcp_types
import msgspec
from fastmcp.exceptions import ToolError
from fastmcp.server.auth import AccessToken, TokenVerifier
from fastmcp.server.dependencies import get_http_request
from fastmcp.server.middleware import Middleware
from fastmcp.tools import Tool, ToolResult

from benchmarks.peers.service import MOST_CACHED_TOKENS, Caller, Refused, Service, serve


def build_app(service: Service) -> Any:
    wire_forms = {tool["name"]: mcp_types.Tool.model_validate(tool) for tool in service.settings.tools}

    def current_caller() -> Caller:
        caller: Caller = get_http_request().user.access_token.claims["caller"]
        return caller

    @lru_cache(MOST_CACHED_TOKENS)
    def access_token(token: str, caller: Caller) -> AccessToken:
        return AccessToken(token=token, client_id=caller.subject, scopes=[], claims={"caller": caller})

    class Verifier(TokenVerifier):
        async def verify_token(self, token: str) -> AccessToken | None:
            caller = service.caller(token)
            return access_token(token, caller) if caller else None

    class Lookup(Tool):
        """Cheaper than a function tool, which builds a model for each call and for each list."""

        def to_mcp_tool(self, **overrides: Any) -> mcp_types.Tool:
            return wire_forms[self.name]

        async def run(self, arguments: dict[str, Any]) -> ToolResult:
            try:
                text = await service.answer(current_caller(), self.name, arguments)
            except Refused as refusal:
                raise ToolError(str(refusal)) from None
            # The constructor would walk the rows to make them JSON, which they are.
            return ToolResult.model_construct(
                content=[mcp_types.TextContent(type="text", text=text)],
                structured_content=msgspec.json.decode(text),
            )

    tools = [Lookup(name=name, parameters=form.input_schema) for name, form in wire_forms.items()]

    @cache
    def catalog(scopes: frozenset[str]) -> list[Tool]:
        return [tool for tool in tools if service.may_call(scopes, tool.name)]

    class CachedCatalog(Middleware):
        async def on_list_tools(self, context: Any, call_next: Any) -> list[Tool]:
            return catalog(current_caller().scopes)

    fastmcp.settings.telemetry_mode = "off"
    server = fastmcp.FastMCP(
        "fastmcp", auth=Verifier(), tools=tools, middleware=[CachedCatalog()], dereference_schemas=False
    )
    return server.http_app(json_response=True, stateless_http=True, host_origin_protection=False)


if __name__ == "__main__":
    serve(build_app)
