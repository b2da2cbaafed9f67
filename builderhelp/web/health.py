"""Liveness and readiness, for a load balancer."""

import time

from litestar import Response, get
from litestar.di import NamedDependency

from builderhelp.server.worker import Worker

_GRACE_SECONDS = 2


@get("/healthz")
async def liveness() -> dict[str, str]:
    return {"status": "ok"}


@get("/readyz")
async def readiness(worker: NamedDependency[Worker]) -> Response[dict[str, str]]:
    if worker.endpoint.listeners.is_closed:
        status = "draining"
    elif time.monotonic() > worker.trusted_until + _GRACE_SECONDS:
        status = "cannot reach the store"
    elif worker.site.services.audit_buffer.is_full:
        status = "cannot write the audit trail"
    else:
        status = "ok"
    return Response({"status": status}, status_code=200 if status == "ok" else 503)


routes = [liveness, readiness]
