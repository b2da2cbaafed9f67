"""Hits and misses of the tool cache."""

from collections import Counter
from typing import Literal

import msgspec

REPORT_KEY = "builderhelp/cacheReport"

Cause = Literal["first", "expired", "notice", "gap", "token", "scopes", "private", "refused"]


class CacheCounts(msgspec.Struct, frozen=True):
    """Lookups answered from the cache, and fetches by what caused them."""

    hits: int
    misses: dict[Cause, int]

    @property
    def hit_rate(self) -> float:
        lookups = self.hits + sum(self.misses.values())
        return self.hits / lookups if lookups else 0.0


class Tally:
    """Running counts."""

    def __init__(self) -> None:
        self.hits = 0
        self.misses: Counter[Cause] = Counter()

    def read(self) -> CacheCounts:
        return CacheCounts(self.hits, dict(self.misses))

    def take(self) -> CacheCounts:
        """Read the counts and start again from zero."""
        counts = self.read()
        self.hits = 0
        self.misses.clear()
        return counts

    def put_back(self, counts: CacheCounts) -> None:
        self.hits += counts.hits
        self.misses.update(counts.misses)
