"""The Litestar application."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from litestar import Litestar
from litestar.di import Provide

from builderhelp.loading.site import Site
from builderhelp.web import discovery, health
from builderhelp.web.mcp_route import MCP_PATHS, serve_mcp
from builderhelp.web.worker import Worker, open_worker


class App(Litestar):
    worker: Worker

    def __init__(self, site: Site, clock: Callable[[], float] = time.time) -> None:
        @asynccontextmanager
        async def lifespan(_: Litestar) -> AsyncIterator[None]:
            async with open_worker(site, clock) as self.worker:
                yield

        async def worker() -> Worker:
            return self.worker

        super().__init__(
            route_handlers=[*health.routes, *discovery.routes],
            dependencies={"worker": Provide(worker)},
            lifespan=[lifespan],
            openapi_config=None,
            logging_config=None,
            request_max_body_size=1 << 20,
        )

    async def __call__(self, scope: Any, receive: Any, send: Any) -> None:
        if scope["type"] == "http" and scope["path"] in MCP_PATHS:
            await serve_mcp(self.worker, scope, receive, send)
        else:
            await super().__call__(scope, receive, send)
