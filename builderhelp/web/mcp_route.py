"""MCP over HTTP, as a bare ASGI handler: Litestar's router would take longer than most calls do."""

import asyncio
import time
from bisect import bisect_left
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from datetime import date, datetime
from datetime import time as time_of_day
from email.utils import formatdate
from typing import Any

import structlog

from builderhelp.engine.admission import Admission
from builderhelp.engine.refusals import NotAdmitted
from builderhelp.engine.waiting import guard_if_it_waits, within
from builderhelp.mcp import messages
from builderhelp.mcp.exchange import Exchange, Reply
from builderhelp.web import refusing
from builderhelp.web.addresses import MCP_PATH, STRICT_PATH, allows_origin, is_loopback
from builderhelp.web.refusing import HeaderList, HttpRefusal
from builderhelp.web.worker import Worker

log = structlog.get_logger()

MCP_PATHS = {
    MCP_PATH: MCP_PATH,
    f"{MCP_PATH}/": MCP_PATH,
    STRICT_PATH: STRICT_PATH,
    f"{STRICT_PATH}/": STRICT_PATH,
}
MAX_BODY_BYTES = 1 << 20
BODY_SECONDS = 10
CATCH_UP_SECONDS = 3
LATENCY_BOUNDS = (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0)

_LATENCY_NAMES = (*map(str, LATENCY_BOUNDS), "+Inf")
_JSON = (b"content-type", b"application/json")
_STREAM = [
    (b"content-type", b"text/event-stream"),
    (b"cache-control", b"no-store"),
    (b"x-accel-buffering", b"no"),
]
_MODERN = messages.VERSION.encode()
_MODERN_RELEASE = b"@1785196800"  # 2026-07-28, when the older revisions were superseded


class HttpExchange(Exchange):
    __slots__ = ("_receive", "_send", "extra_headers", "is_abandoned", "is_streaming", "path", "worker")
    headers: dict[bytes, bytes]

    def __init__(
        self, worker: Worker, path: str, headers: dict[bytes, bytes], receive: Any, send: Any
    ) -> None:
        self.worker, self.path, self.headers = worker, path, headers
        self._receive, self._send = receive, send
        self.extra_headers: HeaderList = []
        self.is_streaming = self.is_abandoned = False

    @property
    def serves_older(self) -> bool:
        sunset = self.worker.site.settings.legacy_sunset
        return self.path == MCP_PATH and (sunset is None or self.admission.today < sunset)

    async def readmit(self) -> Admission:
        self.admission = await self.worker.gate.admit(self.headers[b"authorization"])
        return self.admission

    def abandon(self) -> None:
        self.is_abandoned = True

    async def send(self, message: bytes | None) -> None:
        if not self.is_streaming:
            self.is_streaming = True
            await self._send(
                {"type": "http.response.start", "status": 200, "headers": _STREAM + self.extra_headers}
            )
        event = b":\n\n" if message is None else b"event: message\ndata: %b\n\n" % message
        await self._send({"type": "http.response.body", "body": event, "more_body": True})

    async def finish(self, status: int, body: bytes) -> None:
        if self.is_streaming:
            if body:
                await self.send(body)
            body = b""
        else:
            headers = [_JSON, (b"content-length", b"%d" % len(body)), *self.extra_headers]
            await self._send({"type": "http.response.start", "status": status, "headers": headers})
        await self._send({"type": "http.response.body", "body": body})

    async def read_body(self) -> bytes:
        chunks, size = [], 0
        while True:
            message = await self._receive()
            if message["type"] == "http.disconnect":
                raise ConnectionResetError
            chunks.append(message.get("body", b""))
            size += len(chunks[-1])
            if size > MAX_BODY_BYTES:
                raise refusing.too_large(MAX_BODY_BYTES)
            if not message.get("more_body"):
                return b"".join(chunks)

    @asynccontextmanager
    async def until_disconnect(self) -> AsyncIterator[None]:
        """Cancels the work inside, and raises `ConnectionResetError`, if the client goes away."""
        loop = asyncio.get_running_loop()
        try:
            async with asyncio.timeout(None) as deadline:
                watcher = loop.create_task(self._receive())

                def give_up(_: object) -> None:
                    if is_inside:
                        deadline.reschedule(0)

                is_inside = True
                watcher.add_done_callback(give_up)
                try:
                    yield
                finally:
                    is_inside = False
                    watcher.cancel()
        except TimeoutError:
            raise ConnectionResetError from None


async def serve_mcp(worker: Worker, scope: Any, receive: Any, send: Any) -> None:
    started = time.monotonic()
    exchange = HttpExchange(worker, MCP_PATHS[scope["path"]], dict(scope["headers"]), receive, send)
    try:
        _check_headers(exchange, scope["headers"], scope["method"])
        await _admit(exchange, started)
        reply = await _answer(exchange, scope["method"])
    except HttpRefusal as refusal:
        exchange.extra_headers += refusal.headers
        reply = Reply(refusal.status, refusal.body)
    except ConnectionResetError:
        return
    if not exchange.is_abandoned:
        await exchange.finish(reply.status, reply.body)
    if not exchange.is_streaming:
        trail = worker.site.services.trail
        trail.count("latency", _LATENCY_NAMES[bisect_left(LATENCY_BOUNDS, time.monotonic() - started)])
        if reply.status != 200:
            trail.count("status", str(reply.status))


def _check_headers(exchange: HttpExchange, listed: Sequence[tuple[bytes, bytes]], method: str) -> None:
    headers, settings = exchange.headers, exchange.worker.site.settings
    if settings.public_url is None and not is_loopback(
        "http://" + headers.get(b"host", b"").decode("latin-1")
    ):
        raise refusing.foreign_host()
    if (origin := headers.get(b"origin")) is not None:
        if not allows_origin(settings, origin.decode("latin-1")):
            raise refusing.foreign_origin()
        exchange.extra_headers += refusing.cors_headers(origin)
    if method != "POST" and (method != "GET" or exchange.path == STRICT_PATH):
        raise refusing.preflight(headers) if method == "OPTIONS" else refusing.wrong_method()
    if len(headers) < len(listed):
        # A gateway might route on one copy while this server reads the other.
        names = [name for name, _ in listed if name.startswith((b"mcp-", b"authorization"))]
        if len(set(names)) < len(names):
            raise HttpRefusal(
                400, "An Authorization or Mcp-* header is given twice.", code=messages.HEADER_MISMATCH
            )
    if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
        raise refusing.too_large(MAX_BODY_BYTES)


async def _admit(exchange: HttpExchange, started: float) -> None:
    worker = exchange.worker
    if b"authorization" not in exchange.headers:
        raise refusing.unauthorized(worker, exchange.path, exchange.headers, None)
    try:
        if started > worker.trusted_until:
            await asyncio.wait_for(asyncio.shield(worker.catch_up()), CATCH_UP_SECONDS)
        admission = await exchange.readmit()
    except NotAdmitted as reason:
        raise refusing.unauthorized(worker, exchange.path, exchange.headers, str(reason)) from None
    except Exception as error:
        log.warning("cannot reach the store", error=type(error).__name__)
        raise refusing.store_down() from None
    exchange.now = worker.site.services.clock()
    settings = worker.site.settings
    if wait := worker.gate.seconds_to_wait(admission.caller.subject, settings.rate_limit, started):
        raise refusing.too_fast(settings.rate_limit, wait)


async def _answer(exchange: HttpExchange, method: str) -> Reply:
    endpoint, site = exchange.worker.endpoint, exchange.worker.site
    sunset = site.settings.legacy_sunset
    if (
        sunset is not None
        and exchange.path == MCP_PATH
        and exchange.headers.get(b"mcp-protocol-version") != _MODERN
    ):
        exchange.extra_headers += _sunset_headers(sunset, site.snapshot.timezone)
    if method == "GET":
        work = endpoint.open_older_stream(exchange)
    else:
        try:
            body = await within(BODY_SECONDS, exchange.read_body())
        except TimeoutError:
            raise HttpRefusal(
                408, f"The body took over {BODY_SECONDS} s to arrive.", [(b"connection", b"close")]
            ) from None
        work = endpoint.answer(exchange, body)
    reply = await guard_if_it_waits(work, exchange.until_disconnect)
    if reply.status != 200:
        exchange.extra_headers += refusing.headers_for(
            reply, exchange.worker, exchange.path, exchange.headers, exchange.admission
        )
    return reply


def _sunset_headers(sunset: date, zone: Any) -> HeaderList:
    moment = datetime.combine(sunset, time_of_day.min, zone).timestamp()
    return [(b"deprecation", _MODERN_RELEASE), (b"sunset", formatdate(moment, usegmt=True).encode())]
