"""The Litestar application. The MCP URLs share its worker but not its router: see connections.py."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from litestar import Litestar
from litestar.di import Provide

from builderhelp.loading.site import Site
from builderhelp.web import discovery, health
from builderhelp.web.worker import Worker, open_worker


class App(Litestar):
    worker: Worker

    def __init__(self, site: Site, clock: Callable[[], float] = time.time, *, strict: bool = False) -> None:
        @asynccontextmanager
        async def lifespan(_: Litestar) -> AsyncIterator[None]:
            async with open_worker(site, clock, strict=strict) as self.worker:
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
