"""Invented weeks of traffic, so that the demo's dashboard has something to plot.

They end before the current week, which holds only what is really sent, and each is marked as invented.
"""

import random

from builderhelp.engine.trail import CounterKey
from builderhelp.figures.weeks import INVENTED, WEEK, monday_of, mondays
from builderhelp.loading.open_site import OpenSite
from builderhelp.store import counters

_WEEKS = 22
_HOST, _DESKTOP, _LENDER = "office-assistant", "desktop-chat", "lender-portal"


async def invent_history(site: OpenSite) -> None:
    """For the demo's own throwaway site alone."""
    this_week = monday_of(site.today)
    chance = random.Random(7)
    for number, monday in enumerate(mondays(this_week - WEEK * _WEEKS, this_week - WEEK)):
        await counters.add(site.store.activity, monday, _week(number / (_WEEKS - 1), chance))


def _week(progress: float, chance: random.Random) -> dict[CounterKey, int]:
    """`progress` runs from 0 to 1: hosts learn to cache, older clients leave, and logging lingers."""

    def about(first: float, last: float, spread: float = 0.08) -> int:
        return round((first + (last - first) * progress) * chance.uniform(1 - spread, 1 + spread))

    modern, misses = about(9000, 21000), about(2600, 900, 0.15)
    failures = about(16, 4, 0.6)
    return {
        (INVENTED, "", ""): 1,
        ("modern", "tools/call", _HOST): modern,
        ("legacy", "tools/call", _DESKTOP): about(5200, 700),
        ("legacy", "tools/call", _LENDER): about(900, 260),
        ("legacy name", "Desktop Chat (invented)", _DESKTOP): 1,
        ("legacy name", "Lender Portal (invented)", _LENDER): 1,
        ("cache", "hit", _HOST): about(1200, 5600),
        ("cache", "miss:expired", _HOST): misses - misses // 5,
        ("cache", "miss:changed", _HOST): misses // 5,
        ("list", "within ttl", _DESKTOP): about(700, 120),
        ("list", "after ttl", _DESKTOP): about(260, 90),
        ("routing", "right", ""): modern - failures,
        ("routing", "wrong pool", ""): failures,
        ("deprecated", "tasks/list", _DESKTOP): about(420, 110),
        ("deprecated", "logging", _LENDER): about(90, 130, 0.04),
    }
