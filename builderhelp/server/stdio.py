"""MCP over standard input and output, for one caller who needs no token."""

import asyncio
import sys
import threading
from contextlib import suppress
from typing import Any

import msgspec

from builderhelp.access.roles import Identity
from builderhelp.engine.catalog.admission import Admission
from builderhelp.mcp import messages
from builderhelp.mcp.messages import Exchange
from builderhelp.server.worker import Worker

MAX_LINE_BYTES = 1 << 20


class _Cancelled(msgspec.Struct, rename="camel"):
    request_id: Any = None


class _Heading(msgspec.Struct):
    method: str = ""
    id: str | int | None = None
    params: _Cancelled = msgspec.field(default_factory=_Cancelled)


class _StdioExchange(Exchange):
    def __init__(self, worker: Worker, identity: Identity) -> None:
        self.headers = None
        self._worker = worker
        self._identity = identity

    @property
    def serves_older(self) -> bool:
        return True

    async def send(self, message: bytes | None) -> None:
        if message:
            _write(message)

    def abandon(self) -> None:
        pass  # a write to stdout never waits, so no reader is given up on

    async def readmit(self) -> Admission:
        self.admission = await self._worker.site.admit(self._identity)
        return self.admission

    async def answer(self, line: bytes) -> None:
        await self.readmit()
        self.now = self._worker.site.services.clock()
        await self.send((await self._worker.endpoint.answer(self, line)).body)


def _write(message: bytes) -> None:
    sys.stdout.buffer.write(message + b"\n")
    sys.stdout.buffer.flush()


def _read_lines(lines: asyncio.Queue[bytes], loop: asyncio.AbstractEventLoop) -> None:
    """An empty line in the queue is the end of input."""
    # A reader of its own, since the interpreter cannot exit while a thread is inside `sys.stdin`.
    with open(sys.stdin.fileno(), "rb", closefd=False) as stream, suppress(RuntimeError):
        while True:
            line = rest = stream.readline(MAX_LINE_BYTES + 1)
            while len(rest) > MAX_LINE_BYTES and not rest.endswith(b"\n"):
                rest = stream.readline(MAX_LINE_BYTES + 1)
            asyncio.run_coroutine_threadsafe(lines.put(line), loop).result()
            if not line:
                return


async def serve_stdio(worker: Worker, identity: Identity) -> None:
    """Answers in the order asked, but for streams, until the input ends."""
    lines: asyncio.Queue[bytes] = asyncio.Queue(maxsize=16)
    threading.Thread(target=_read_lines, args=(lines, asyncio.get_running_loop()), daemon=True).start()
    streams: dict[object, asyncio.Task[None]] = {}
    while line := await lines.get():
        heading = _Heading()
        with suppress(ValueError, RecursionError):
            heading = msgspec.json.decode(line, type=_Heading)
        if len(line) > MAX_LINE_BYTES:
            _write(
                messages.error(
                    None, messages.INVALID_REQUEST, f"A message may be at most {MAX_LINE_BYTES} bytes."
                )
            )
        elif heading.method == "subscriptions/listen":
            streams = {id: task for id, task in streams.items() if not task.done()}
            streams[repr(heading.id)] = asyncio.create_task(_StdioExchange(worker, identity).answer(line))
            await asyncio.sleep(0)
        elif heading.method == "notifications/cancelled":
            if stream := streams.pop(repr(heading.params.request_id), None):
                stream.cancel()
        elif line.strip():
            await _StdioExchange(worker, identity).answer(line)
    for stream in streams.values():
        stream.cancel()
