"""The Litestar application. The MCP URLs share its worker but not its router: see connections.py."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from typing import Any

from litestar import Litestar
from litestar.di import Provide

from builderhelp.server.worker import Worker, open_worker
from builderhelp.site.folder import Site
from builderhelp.web import discovery, health, metrics
from builderhelp.web.admin import routes as admin
from builderhelp.web.outages import answer_failure, log_failure
from builderhelp.web.sign_in import routes as sign_in
from builderhelp.web.sign_in.authority import Authority
from builderhelp.web.sign_in.visits import Interrupted, answer_interruption, provide_visit


class App(Litestar):
    worker: Worker
    authority: Authority

    def __init__(self, site: Site, clock: Callable[[], float] = time.time, *, strict: bool = False) -> None:
        @asynccontextmanager
        async def lifespan(_: Litestar) -> AsyncIterator[None]:
            async with open_worker(site, clock, strict=strict) as self.worker:
                self.authority = Authority(self.worker)
                yield

        async def worker() -> Worker:
            return self.worker

        async def authority() -> Authority:
            return self.authority

        super().__init__(
            route_handlers=[
                *health.routes,
                *metrics.routes,
                *discovery.routes,
                *sign_in.routes,
                *admin.routes,
            ],
            dependencies={
                "worker": Provide(worker),
                "authority": Provide(authority),
                "visit": Provide(provide_visit),
            },
            exception_handlers={
                Interrupted: answer_interruption,
                500: lambda request, error: answer_failure(request, error, self.authority),
            },
            after_exception=[log_failure],
            lifespan=[lifespan],
            openapi_config=None,
            logging_config=None,
            request_max_body_size=1 << 20,
        )

    @staticmethod
    def _get_default_plugins(plugins: list[Any]) -> list[Any]:
        # Litestar would load pydantic and attrs wherever they are installed, and no route uses them.
        return plugins
