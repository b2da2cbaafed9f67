"""A loopback HTTP server that records what it is asked, and misbehaves on demand."""

import json
import threading
from collections import deque
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from decimal import Decimal
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import msgspec

encode = msgspec.json.Encoder(decimal_format="number").encode


@dataclass
class Request:
    method: str
    path: str
    params: dict  # of the query, the form or the JSON body
    headers: Message


@dataclass
class Response:
    body: object = b""
    status: int = 200
    headers: dict = field(default_factory=dict)


HANG_UP = Response()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        address = urlsplit(self.path)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        sent = json.loads(body) if body.startswith("{") else dict(parse_qsl(body))
        request = Request(self.command, address.path, dict(parse_qsl(address.query)) | sent, self.headers)
        response = self.server.stand_in.respond(request)
        if response is HANG_UP:
            self.close_connection = True
            return
        payload = response.body if isinstance(response.body, bytes) else encode(response.body)
        self.send_response(response.status)
        headers = {"Content-Type": "application/json;charset=utf-8", "Content-Length": len(payload)}
        for name, value in (headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(payload)

    do_POST = do_GET

    def handle(self):
        with suppress(ConnectionError):
            super().handle()

    def log_message(self, *_):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256


class StandIn:
    """`script` holds the responses to give before any true one; `always` replaces them all."""

    def __init__(self):
        self.requests = []
        self.script = deque()
        self.always = None
        self.delay = 0
        self._moving = threading.Event()
        self._moving.set()
        self._lock = threading.Lock()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.stand_in = self
        self.root = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._moving.set()
        self._server.shutdown()
        self._server.server_close()

    def answer(self, request):
        raise NotImplementedError

    def respond(self, request):
        self.requests.append(request)
        self._moving.wait(60)
        threading.Event().wait(self.delay)
        with self._lock:
            return self.always or (self.script.popleft() if self.script else self.answer(request))

    @contextmanager
    def hanging(self):
        self._moving.clear()
        try:
            yield
        finally:
            self.release()

    def release(self):
        self._moving.set()

    @contextmanager
    def giving(self, response):
        self.always = response
        try:
            yield
        finally:
            self.always = None

    def outage(self):
        return self.giving(HANG_UP)


def is_number(value):
    return isinstance(value, int | float | Decimal)
