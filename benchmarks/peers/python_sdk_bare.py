"""The official Python SDK with every layer taken off that its public interfaces let one take off.

Bare ASGI stands in for its router and authentication, and a middleware answers ahead of its dispatch, so
that results are not validated. The SDK still reads each request, checks its headers and writes the response.
"""

from typing import Any

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.responses import Response
from starlette.types import ASGIApp, Receive, Scope, Send

from benchmarks.peers.python_sdk import Context, build_server
from benchmarks.peers.service import Service, serve


def build_app(service: Service) -> ASGIApp:
    server = build_server(service, lambda request: request.scope["caller"])

    async def answer_at_once(ctx: Context, call_next: Any) -> Any:
        if ctx.method.startswith("tools/") and (entry := server.get_request_handler(ctx.method)):
            return await entry.handler(ctx, entry.params_type.model_validate(ctx.params))
        return await call_next(ctx)

    server.middleware.append(answer_at_once)
    manager = StreamableHTTPSessionManager(server, json_response=True, stateless=True)

    async def app(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await receive()
            async with manager.run():
                await send({"type": "lifespan.startup.complete"})
                await receive()
            await send({"type": "lifespan.shutdown.complete"})
            return
        authorization = dict(scope["headers"]).get(b"authorization", b"").decode("latin-1")
        scope["caller"] = service.caller(authorization.removeprefix("Bearer "))
        respond = manager.handle_request if scope["caller"] else Response(status_code=401)
        await respond(scope, receive, send)

    return app


if __name__ == "__main__":
    serve(build_app)
