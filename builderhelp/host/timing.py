"""The clock, sleep and chance a host runs on, and its back-off."""

import asyncio
import random
import sys
import time
from collections.abc import Awaitable, Callable

import msgspec

FIRST_DELAY = 0.25
LONGEST_DELAY = 15.0


def _seconds_since_boot() -> float:
    if sys.platform == "linux":
        # The monotonic clock stops while a laptop sleeps, which would stretch a TTL.
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


class Timing(msgspec.Struct, frozen=True, kw_only=True):
    """Replace these to run a host on simulated time."""

    clock: Callable[[], float] = _seconds_since_boot
    sleep: Callable[[float], Awaitable[object]] = asyncio.sleep
    chance: Callable[[], float] = random.random

    async def back_off(self, failures: int, at_least: float = 0) -> None:
        """Wait twice as long after each failure, with jitter so that users do not return in step."""
        delay = min(FIRST_DELAY * 2 ** min(failures - 1, 16), LONGEST_DELAY)
        await self.sleep(max(delay * (1 - self.chance() / 2), at_least))
