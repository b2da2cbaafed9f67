"""A seeded day of 50 users on simulated time, with the SDK's client and server joined in process."""

import asyncio
import heapq
import itertools
import random

import pytest

from builderhelp.host import Host, Timing
from tests.host.sdk_server import SdkServer, tool

USERS, MINUTES, TOKEN_LIFE, DEPLOYS, RECONNECTS = 50, 24 * 60, 3600, 3, 6


class Day:
    """Keeps the time and the truth: which release is live, and each user's token."""

    def __init__(self, ceiling, seed):
        self.now = 0.0
        self.random = random.Random(seed)
        self.timing = Timing(clock=lambda: self.now, sleep=self._sleep, chance=self.random.random)
        self.token_age = {f"user{n}": self.random.randrange(TOKEN_LIFE) for n in range(USERS)}
        self.server = SdkServer()
        self.server.ttl_ms = lambda token: int(min(ceiling, self._life_left(token)) * 1000)
        self.release = -1
        self._sleepers, self._order = [], itertools.count()
        self.install_release()

    def token(self, name):
        return f"{name}.{int(self.now + self.token_age[name]) // TOKEN_LIFE}"

    def install_release(self):
        self.release += 1
        self.server.tools_of = {name: [tool(self.true_tool(name))] for name in self.token_age}

    def true_tool(self, name):
        return f"{name}_release{self.release}"

    async def move_to(self, moment):
        self.now = moment
        while self._sleepers and self._sleepers[0][0] <= moment:
            heapq.heappop(self._sleepers)[2].set()
            await self.deliver()

    async def deliver(self):
        """Let messages already sent arrive."""
        for _ in range(30):
            await asyncio.sleep(0)

    async def _sleep(self, seconds):
        woken = asyncio.Event()
        heapq.heappush(self._sleepers, (self.now + seconds, next(self._order), woken))
        await woken.wait()

    def _life_left(self, token):
        name, _, number = token.partition(".")
        return (int(number) + 1) * TOKEN_LIFE - self.token_age[name] - self.now


async def live_a_day(day, host):
    """Take every turn, and return those that got any list but the user's own of the live release."""

    def user_named(name):
        async def token():
            return day.token(name)

        return host.user("http://sdk.test/mcp", name, token)

    users = [user_named(name) for name in day.token_age]
    minutes = day.random.sample(range(1, MINUTES), DEPLOYS + RECONNECTS)
    deploys, reconnects = minutes[:DEPLOYS], minutes[DEPLOYS:]
    wrong = []
    for minute in range(MINUTES):
        for place, user in enumerate(users):
            await day.move_to(minute * 60 + place * 60 / USERS)
            if place == USERS // 2 and minute in minutes:
                # The first deploy restarts the server, so no notice of it is ever sent.
                if minute in reconnects or minute == deploys[0]:
                    day.server.end_streams()
                if minute in deploys:
                    day.install_release()
                    await day.server.announce()
                await day.deliver()
            (listed,) = await user.tools()
            if listed.name != day.true_tool(user.principal):
                wrong.append((minute, user.principal, listed.name))
    return wrong


@pytest.mark.slow
@pytest.mark.parametrize(("ceiling", "goal"), [(300, 0.70), (3600, 0.95)])
async def test_a_day_meets_its_hit_rate_with_no_stale_or_foreign_list(ceiling, goal):
    day = Day(ceiling, seed=8)
    async with Host(dial=day.server.dial, timing=day.timing) as host:
        wrong = await live_a_day(day, host)
    counts, fetches = host.counts, len(day.server.lists)
    print(f"ceiling {ceiling} s: hit rate {counts.hit_rate:.1%}, {counts}")
    assert wrong == []
    assert day.release == DEPLOYS
    assert (counts.hits, sum(counts.misses.values())) == (USERS * MINUTES - fetches, fetches)
    assert {"first", "token", "notice", "gap"} <= counts.misses.keys()
    assert counts.hit_rate >= goal
