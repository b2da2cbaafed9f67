"""The Litestar application. The MCP URLs share its worker but not its router: see connections.py."""

import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

import structlog
from litestar import Litestar
from litestar.di import Provide
from litestar.exceptions import HTTPException
from litestar.types import Scope

from builderhelp.loading.site import Site
from builderhelp.web import discovery, health, metrics
from builderhelp.web.admin import routes as admin
from builderhelp.web.sign_in import routes as sign_in
from builderhelp.web.sign_in.authority import Authority
from builderhelp.web.sign_in.visits import Interrupted, answer_interruption, provide_visit
from builderhelp.web.worker import Worker, open_worker


async def _log_failure(error: Exception, scope: Scope) -> None:
    if not isinstance(error, HTTPException | Interrupted):
        # The route, not the path, which may hold a one-time link's secret.
        structlog.get_logger().error("a request failed", route=scope.get("path_template"), exc_info=error)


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
            exception_handlers={Interrupted: answer_interruption},
            after_exception=[_log_failure],
            lifespan=[lifespan],
            openapi_config=None,
            logging_config=None,
            request_max_body_size=1 << 20,
        )
