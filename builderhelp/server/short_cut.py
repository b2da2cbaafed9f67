"""A short cut for MCP through uvicorn's HTTP connection, with limits on slow or oversize requests.

Passing a request through ASGI and a router takes about as long as answering it, so those to an MCP URL go
straight to `serve_mcp`. All others go to Litestar as usual. This rests on uvicorn's inner workings, so
web/runner.py uses it only on a version that it was tested with.
"""

import asyncio
import math
import time
from functools import partial
from typing import Any

import httptools
import structlog
from uvicorn.protocols.http.httptools_impl import STATUS_LINE, HttpToolsProtocol

from builderhelp.mcp.messages import Reply
from builderhelp.server import http_errors
from builderhelp.server.addresses import MCP_PATH, STRICT_PATH
from builderhelp.server.http import serve_mcp
from builderhelp.server.http_exchange import MAX_BODY_BYTES, ShortCutExchange
from builderhelp.server.worker import Worker

log = structlog.get_logger()

MAX_HEAD_BYTES = 64 << 10
_LARGEST_READ = 256 << 10
_PARTING_SECONDS = 0.5

_MCP_URLS = {f"{path}{slash}".encode(): path for path in (MCP_PATH, STRICT_PATH) for slash in ("", "/")}


class ShortCutProtocol(HttpToolsProtocol):
    cycle: Any
    worker: Worker

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        app: Any = self.app
        while not hasattr(app, "worker"):  # uvicorn's middleware wraps the application
            app = app.app
        self.worker = app.worker
        self._limits = self.worker.limits
        if self.worker.endpoint.listeners.is_closed and not self.server_state.lame_duck:
            self.loop.call_soon(self.shutdown)  # it was accepted just as the server stopped
        self._arriving: ShortCutExchange | None = None
        self._task: asyncio.Task[None] | None = None
        self._head_bytes: int | None = None
        self._dated: object = None
        self._date_line = b""
        self._patience: float = self._limits.request_seconds
        self._is_receiving = self._is_held = False
        self._timer = self.loop.call_later(self._limits.request_seconds / 2, self._check_patience)
        self.worker.connection_limits.join(self)

    def connection_lost(self, exc: Exception | None) -> None:
        self._timer.cancel()
        self.worker.connection_limits.leave(self)
        self._arriving = None  # it points back here, and would keep its body until a collection
        if self._task is not None:
            self._task.cancel()  # a client that goes away has cancelled its request
        if isinstance(self.cycle, ShortCutExchange):
            self.cycle = None
        self.pipeline.clear()
        super().connection_lost(exc)

    @property
    def is_answering(self) -> bool:
        return not (self._is_receiving or self.cycle is None or self.cycle.response_complete)

    def turn_away(self) -> None:
        if self._is_receiving or self.cycle is None:
            self._refuse(503, "The server is busy. Try again in a moment.", b"retry-after: 1\r\n")
        self.transport.abort()

    def _check_patience(self) -> None:
        # One slow timer for the connection, since setting and cancelling one for each request is costly.
        if self._patience > 0:
            self._patience -= self._limits.request_seconds / 2
            self._timer = self.loop.call_later(self._limits.request_seconds / 2, self._check_patience)
        elif self._is_receiving:
            self._refuse(408, "The request took too long to arrive.")
        else:
            self.transport.abort()

    def _refuse(self, status: int, message: str, lines: bytes = b"") -> None:
        head = b"content-type: text/plain\r\nconnection: close\r\ncontent-length: %d\r\n\r\n" % len(message)
        self.write(STATUS_LINE[status] + lines + head + message.encode())
        self.transport.close()

    def write(self, data: bytes) -> None:
        if not self.transport.is_closing():
            self.transport.write(data)

    def date_line(self) -> bytes:
        if self._dated is not self.server_state.default_headers:
            self._dated = headers = self.server_state.default_headers
            self._date_line = b"".join(b"%b: %b\r\n" % header for header in headers)
        return self._date_line

    def data_received(self, data: bytes) -> None:
        try:
            self.parser.feed_data(data)
        except httptools.HttpParserError:
            self._refuse(400, "This is not an HTTP/1.1 request.")
        except httptools.HttpParserUpgrade as offer:
            self._decline_upgrade(data[offer.args[0] :])
            return
        if self._is_receiving and (self._head_bytes is not None or self._arriving is not None):
            self._is_held = True
            self.worker.connection_limits.hold(self, len(data))
        if self._head_bytes is not None:
            self._head_bytes += len(data)
            if self._head_bytes > MAX_HEAD_BYTES:
                self._refuse(431, f"The headers may be at most {MAX_HEAD_BYTES} bytes.")

    def _decline_upgrade(self, rest: bytes) -> None:
        """The parser skips the body of a request that offers HTTP/2, so it gets it again, less the offer."""
        method = self.parser.get_method()
        if method == b"CONNECT":
            self._refuse(405, "This server is no proxy.")
            return
        lines = b"".join(b"%b: %b\r\n" % header for header in self.headers if header[0] != b"upgrade")
        self.parser = httptools.HttpRequestParser(self)
        self.data_received(b"%b %b HTTP/1.1\r\n%b\r\n%b" % (method, self.url, lines, rest))

    def on_message_begin(self) -> None:
        self.url = b""
        self.headers = []
        self._head_bytes = 0
        self._is_receiving = True
        self._patience = self._limits.request_seconds

    def on_header(self, name: bytes, value: bytes) -> None:
        self.headers.append((name.lower(), value.rstrip()))

    def on_headers_complete(self) -> None:
        self._head_bytes = None
        listed, parser = self.headers, self.parser
        if parser.should_upgrade():
            return
        path = _MCP_URLS.get(self.url) or _MCP_URLS.get(self.url.partition(b"?")[0])
        if path is None:
            self._pass_to_application()
            return
        headers, self.headers = dict(listed), []  # a stream would keep the list for as long as it lasts
        keep_alive = parser.should_keep_alive() and parser.get_http_version() == "1.1"
        if self.deadline != math.inf and time.monotonic() >= self.deadline:
            keep_alive = False
        exchange = self._arriving = ShortCutExchange(self, path, parser.get_method(), headers, keep_alive)
        before, self.cycle = self.cycle, exchange
        if before is None or before.response_complete:
            exchange.is_due = True
        else:
            self.flow.pause_reading()
            self.pipeline.appendleft((self.cycle, self.app))

        if len(headers) < len(listed):
            exchange.refusal = http_errors.repeated_header(name for name, _ in listed)
        if int(headers.get(b"content-length", 0)) > MAX_BODY_BYTES:
            self._refuse_body(exchange)
        elif b"expect" in headers and exchange.is_due:
            self.write(b"HTTP/1.1 100 Continue\r\n\r\n")

    def _pass_to_application(self) -> None:
        url, headers = self.url, self.headers
        self._arriving, self._patience = None, self._limits.upload_seconds
        super().on_message_begin()
        self.url = url
        for header in headers:
            super().on_header(*header)
        super().on_headers_complete()

    def on_chunk_header(self) -> None:
        # After the last chunk come trailers, which are limited too. The read in hand may be mostly body.
        self._head_bytes = -_LARGEST_READ

    def on_body(self, body: bytes) -> None:
        exchange, self._head_bytes = self._arriving, None
        if exchange is None:
            super().on_body(body)
        elif exchange.is_received:
            pass  # the rest of a body that has been refused
        elif len(exchange.body) + len(body) > MAX_BODY_BYTES:
            self._refuse_body(exchange)
        elif not exchange.body:
            exchange.body = body
        else:
            # Grows in place, so that a body sent a byte at a time is not copied for each.
            exchange.body = bytearray(exchange.body) if type(exchange.body) is bytes else exchange.body
            exchange.body += body

    def _refuse_body(self, exchange: ShortCutExchange) -> None:
        # The rest is read and dropped until patience runs out: closing now could lose the client its answer.
        exchange.refusal, exchange.body = http_errors.too_large(MAX_BODY_BYTES), b""
        exchange.keep_alive = False
        self._receive(exchange)

    def on_message_complete(self) -> None:
        if self.parser.should_upgrade():
            return
        self._is_receiving, self._head_bytes = False, None
        if self._is_held:
            self._is_held = False
            self.worker.connection_limits.release(self)
        self._patience = (
            self._limits.idle_seconds if self.cycle is None or self.cycle.response_complete else math.inf
        )
        if self._arriving is None:
            super().on_message_complete()
        elif not self._arriving.is_received:
            self._receive(self._arriving)
        elif self._arriving.response_complete:
            self.transport.close()

    def _receive(self, exchange: ShortCutExchange) -> None:
        exchange.is_received = True
        if exchange.is_due:
            self._task = self.loop.create_task(self._serve(exchange))

    def _start_asgi_task(self, cycle: Any, app: Any) -> None:
        if not isinstance(cycle, ShortCutExchange):
            super()._start_asgi_task(cycle, app)
            return
        cycle.is_due = True
        if cycle.is_received:
            self._receive(cycle)

    async def _serve(self, exchange: ShortCutExchange) -> None:
        try:
            reply = await serve_mcp(exchange)
        except BaseException:
            self.transport.abort()
            raise
        finally:
            self._task = None
        self.worker.outbox.add(partial(self._send, exchange, reply))

    def _send(self, exchange: ShortCutExchange, reply: Reply) -> None:
        try:
            self.write(exchange.last_bytes(reply))
            if self.flow.write_paused:
                self._patience = self._limits.idle_seconds
                self._task = self.loop.create_task(self._complete_when_read(exchange))
            else:
                self._complete(exchange)
        except Exception:
            log.exception("an answer could not be sent")
            self.transport.abort()

    def eof_received(self) -> None:
        self.worker.outbox.send_all()  # a client that has finished sending may still be reading

    async def _complete_when_read(self, exchange: ShortCutExchange) -> None:
        await self.flow.drain()
        self._task = None
        self._complete(exchange)

    def _complete(self, exchange: ShortCutExchange) -> None:
        exchange.response_complete, exchange.body = True, b""  # an idle connection keeps no body
        if self.transport.is_closing():
            return
        if exchange.keep_alive:
            self.on_response_complete()
        elif self._is_receiving and self._arriving is exchange:
            self._is_receiving = False
            self.transport.write_eof()
        else:
            self.transport.close()

    def on_response_complete(self) -> None:
        if self.transport.is_closing():
            return
        if self.flow.read_paused and len(self.pipeline) <= 1:  # else the queue could grow without end
            self.flow.resume_reading()
        if self.pipeline:
            self._start_asgi_task(*self.pipeline.pop())
        elif not self._is_receiving:
            self._patience = self._limits.idle_seconds

    def shutdown(self) -> None:
        self.deadline = 0.0  # the next request is the last
        if self.cycle is None or self.cycle.response_complete:
            # It looks idle, but a request may be on its way, and closing now would drop that.
            self.loop.call_later(_PARTING_SECONDS, self._close_if_idle)
        else:
            self.cycle.keep_alive = False

    def _close_if_idle(self) -> None:
        if not self._is_receiving and (self.cycle is None or self.cycle.response_complete):
            self.transport.close()
