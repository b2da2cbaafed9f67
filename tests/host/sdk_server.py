"""A server built on the official SDK, with a catalog the tests can change and faults they can cause."""

import asyncio
import socket
from contextlib import asynccontextmanager

import uvicorn
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.auth.middleware.auth_context import get_access_token
from mcp.server.auth.provider import AccessToken
from mcp.server.auth.settings import AuthSettings
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged


def tool(name, *, read_only=False, description=None, output_schema=None, **properties):
    return types.Tool(
        name=name,
        description=description,
        input_schema={"type": "object", "properties": properties},
        output_schema=output_schema,
        annotations=types.ToolAnnotations(read_only_hint=read_only),
    )


def names(tools):
    return [tool.name for tool in tools]


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.002)


@asynccontextmanager
async def served(make_app):
    """Serve `make_app(origin)` on a loopback port, in this event loop."""
    listener = socket.create_server(("127.0.0.1", 0))
    origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
    config = uvicorn.Config(make_app(origin), log_config=None, timeout_graceful_shutdown=1)
    config.load()
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([listener])
    try:
        yield origin, server
    finally:
        for connection in list(server.server_state.connections):
            connection.transport.abort()
        await asyncio.sleep(0)
        for accepting in server.servers:
            accepting.close()
        await server.lifespan.shutdown()


class SdkServer:
    """Tokens are `NAME` or `NAME.anything`; each name sees `tools`, or its own entry in `tools_of`."""

    def __init__(self, *, announces=True):
        self.tools = [tool("read", read_only=True)]
        self.tools_of = {}
        self.ttl_ms = 300_000
        self.scope = "private"
        self.page_size = 1000
        self.refused_tokens = set()
        self.refuses_streams = False
        self.during_list = None
        self.on_call = None
        self.missing_code = types.INVALID_PARAMS
        self.faults = {}
        """For a method, what happens to its next requests: an HTTP status, or a fault of `with_faults`."""
        self.lists, self.calls, self.requests = [], [], []
        self.streams = 0
        self._bus = InMemorySubscriptionBus()
        self._listen = ListenHandler(self._bus)
        self._announces = announces

    async def announce(self):
        await self._bus.publish(ToolsListChanged())

    def end_streams(self):
        self._listen.close()

    def cut_connections(self):
        for connection in list(self._uvicorn.server_state.connections):
            connection.transport.abort()

    async def verify_token(self, token):
        if token not in self.refused_tokens:
            return AccessToken(token=token, client_id="tests", scopes=[])
        return None

    def dial(self, url, token, timeout):
        """Connect a host in process, without HTTP."""
        return self.build(lambda: token)

    def build(self, token_now=lambda: get_access_token().token):
        async def list_tools(context, params):
            token = token_now()
            self.lists.append((token, dict(context.meta or {})))
            tools = self.tools_of.get(token.partition(".")[0], self.tools)
            start = int(params.cursor or 0) if params else 0
            end = start + self.page_size
            page = types.ListToolsResult(
                tools=tools[start:end],
                next_cursor=str(end) if end < len(tools) else None,
                ttl_ms=self.ttl_ms(token) if callable(self.ttl_ms) else self.ttl_ms,
                cache_scope=self.scope,
            )
            if self.during_list:
                await self.during_list()
            return page

        async def call_tool(context, params):
            self.calls.append((params.name, params.arguments))
            if self.on_call:
                return await self.on_call(params)
            return types.CallToolResult(content=[], structured_content=params.arguments or {})

        async def read_resource(context, params):
            if params.uri != "note://here":
                raise MCPError(self.missing_code, "No such resource")
            return types.ReadResourceResult(
                contents=[types.TextResourceContents(uri=params.uri, text="hello")]
            )

        async def listen(context, params):
            if self.refuses_streams:
                raise MCPError(types.INTERNAL_ERROR, "Subscription limit reached")
            self.streams += 1
            try:
                return await self._listen(context, params)
            finally:
                self.streams -= 1

        return Server(
            "sdk",
            on_list_tools=list_tools,
            on_call_tool=call_tool,
            on_read_resource=read_resource,
            on_subscriptions_listen=listen if self._announces else None,
            get_tool_input_schema=lambda name: next(
                (t.input_schema for t in self.tools if t.name == name), None
            ),
        )

    @asynccontextmanager
    async def over_http(self):
        def make_app(origin):
            auth = AuthSettings(issuer_url=origin, resource_server_url=None)
            return self.with_faults(self.build().streamable_http_app(auth=auth, token_verifier=self))

        async with served(make_app) as (origin, self._uvicorn):
            self.url = f"{origin}/mcp"
            yield self

    def with_faults(self, app):
        async def faulty(scope, receive, send):
            method = dict(scope.get("headers", ())).get(b"mcp-method", b"").decode()
            self.requests.append(method)
            fault = self.faults[method].pop(0) if self.faults.get(method) else None
            if fault is None:
                await app(scope, receive, send)
            elif fault == "lose the answer":

                async def cut(message):
                    self.cut_connections()

                await app(scope, receive, cut)
            elif fault == "die in mid-answer":
                headers = [(b"content-type", b"text/event-stream"), (b"connection", b"close")]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
                for accepting in self._uvicorn.servers:
                    accepting.close()
                await send({"type": "http.response.body", "body": b"id: 1\nretry: 1\ndata:\n\n"})
            else:
                status, headers = fault if isinstance(fault, tuple) else (fault, {})
                raw = [(name.encode(), value.encode()) for name, value in headers.items()]
                await send({"type": "http.response.start", "status": status, "headers": raw})
                await send({"type": "http.response.body", "body": b""})

        return faulty
