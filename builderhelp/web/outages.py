"""Failed requests. An outage is answered with 503, so that the caller tries again and keeps its sign-in."""

import sqlite3
from typing import Any

import structlog
from litestar import Response
from litestar.exceptions import HTTPException
from litestar.exceptions.responses import create_exception_response
from litestar.types import Scope
from sqlalchemy import exc

from builderhelp.web.sign_in import endpoints
from builderhelp.web.sign_in.authority import Authority
from builderhelp.web.sign_in.requests import AnyRequest
from builderhelp.web.sign_in.visits import Interrupted, Visit

RETRY_SECONDS = 5

_OUTAGES = (OSError, sqlite3.DatabaseError, exc.DBAPIError, exc.TimeoutError)
_TITLE = "The records cannot be reached"
_ADVICE = "The step under way was not completed. Try again shortly."


async def log_failure(error: Exception, scope: Scope) -> None:
    if not isinstance(error, HTTPException | Interrupted):
        # The route, not the path, which may hold a one-time link's secret.
        structlog.get_logger().error("a request failed", route=scope.get("path_template"), exc_info=error)


def answer_failure(request: AnyRequest, error: Exception, authority: Authority) -> Response[Any]:
    # PostgreSQL's driver is an extra, so its errors are known by their module.
    if not (isinstance(error, _OUTAGES) or type(error).__module__.startswith("asyncpg.")):
        return create_exception_response(request, error)
    if request.route_handler.opt.get(endpoints.FOR_PROGRAMS):
        return endpoints.try_later(503, f"{_TITLE}. {_ADVICE}", RETRY_SECONDS)
    page = Visit(request, authority).message(503, _TITLE, _ADVICE)
    page.set_header("retry-after", str(RETRY_SECONDS))
    return page
