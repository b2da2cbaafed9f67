"""Answers that are ready, held until the end of the event loop's turn and then sent one after another.

Each send to a sleeping client or proxy wakes it, which costs a tenth of a packet. Sent together, most find it
awake. A lone answer waits for nothing, since its turn ends at once.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextvars import Context

MAX_HELD = 32  # so that in a long turn the first answer does not wait for the last


class Outbox:
    def __init__(self) -> None:
        self._held: list[Callable[[], None]] = []
        self._loop = asyncio.get_running_loop()
        # A send may start its connection's next request, which must inherit nothing of another caller's.
        self._context = Context()

    def add(self, send: Callable[[], None]) -> None:
        """`send` must not raise."""
        held = self._held
        held.append(send)
        if len(held) == 1:
            self._loop.call_soon(self.send_all)
        elif len(held) == MAX_HELD:
            self.send_all()

    def send_all(self) -> None:
        held, self._held = self._held, []
        for send in held:
            self._context.run(send)
