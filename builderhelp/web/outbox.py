"""Answers that are ready, held until the end of the event loop's turn and then sent one after another.

Each send to a sleeping client or proxy wakes it, which costs a tenth of a packet. Sent together, most find it
awake. A lone answer waits for nothing, since its turn ends at once.
"""

import asyncio
from collections.abc import Callable

import structlog

log = structlog.get_logger()

MAX_HELD = 32  # so that in a long turn the first answer does not wait for the last


class Outbox:
    def __init__(self) -> None:
        self._held: list[Callable[[], None]] = []
        self._loop = asyncio.get_running_loop()

    def add(self, send: Callable[[], None]) -> None:
        held = self._held
        held.append(send)
        if len(held) == 1:
            self._loop.call_soon(self._send_all)
        elif len(held) == MAX_HELD:
            self._send_all()

    def _send_all(self) -> None:
        held, self._held = self._held, []
        for send in held:
            try:
                send()
            except Exception:  # the other callers still get theirs
                log.exception("an answer could not be sent")
