import asyncio
import socket

import pytest

from builderhelp.host import Host, Timing
from tests.host.sdk_server import SdkServer


class Clock:
    """Time passes only when a test says so. A back-off is noted, and cut short."""

    def __init__(self):
        self.now = 0.0
        self.sleeps = []
        self.timing = Timing(clock=lambda: self.now, sleep=self._sleep, chance=lambda: 0.0)

    async def _sleep(self, seconds):
        self.sleeps.append(seconds)
        await asyncio.sleep(0.005)


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
async def sdk():
    async with SdkServer().over_http() as server:
        yield server


@pytest.fixture
async def host(sdk, clock):
    async with Host(timing=clock.timing) as host:
        yield host


@pytest.fixture
def alice(host, sdk):
    return host.user(sdk.url, "alice", "alice")


@pytest.fixture
def dead_url():
    """A loopback port that this test holds, and nothing listens on."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}/mcp"
