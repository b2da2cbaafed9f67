"""A week's traffic. Weeks run from Monday to Sunday in the site's time zone."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from datetime import date, timedelta

from msgspec import Struct

from builderhelp.store.activity.counters import DayTotal

WEEK = timedelta(weeks=1)
INVENTED = "invented"  # the kind of counter that marks a day's counts as made up
KINDS = ("modern", "legacy", "unrouted", "cache", "list", "routing", INVENTED)


class Week(Struct, frozen=True, kw_only=True):
    start: date
    invented: bool
    requests: int
    legacy_requests: int
    cache_hits: int  # as agent hosts report them
    cache_misses: dict[str, int]  # by cause
    unreported_lists: int  # catalog fetches by clients that report nothing
    refetches_within_ttl: int  # those of them that a cache would have saved
    routed: int
    routing_failures: dict[str, int]  # by cause
    without_routing_headers: int
    incidents: int

    @property
    def cache_lookups(self) -> int:
        return self.cache_hits + sum(self.cache_misses.values())

    @property
    def routing_attempts(self) -> int:
        return self.routed + sum(self.routing_failures.values())

    @property
    def hit_rate(self) -> float | None:
        return _share(self.cache_hits, self.cache_lookups)

    @property
    def routing_rate(self) -> float | None:
        return _share(self.routed, self.routing_attempts)

    @property
    def legacy_share(self) -> float | None:
        return _share(self.legacy_requests, self.requests)


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def monday_of(day: date) -> date:
    return day - timedelta(days=day.weekday())


def mondays(first: date, last: date) -> list[date]:
    """Of every week from the one that holds `first` to the one that holds `last`."""
    start = monday_of(first)
    return [start + WEEK * number for number in range((last - start).days // 7 + 1)]


def sum_weeks(
    starts: Sequence[date], totals: Iterable[DayTotal], incident_days: Iterable[date]
) -> list[Week]:
    counts: defaultdict[tuple[date, str], Counter[str]] = defaultdict(Counter)
    for total in totals:
        counts[monday_of(total.day), total.kind][total.name] += total.count
    incidents = Counter(map(monday_of, incident_days))

    def week(start: date) -> Week:
        cache, lists, routing = counts[start, "cache"], counts[start, "list"], counts[start, "routing"]
        legacy = counts[start, "legacy"].total()
        return Week(
            start=start,
            invented=bool(counts[start, INVENTED]),
            requests=counts[start, "modern"].total() + legacy,
            legacy_requests=legacy,
            cache_hits=cache["hit"],
            cache_misses={name.removeprefix("miss:"): n for name, n in cache.most_common() if name != "hit"},
            unreported_lists=lists.total(),
            refetches_within_ttl=lists["within ttl"],
            routed=routing["right"],
            routing_failures={cause: n for cause, n in routing.most_common() if cause != "right"},
            without_routing_headers=counts[start, "unrouted"].total(),
            incidents=incidents[start],
        )

    return [week(start) for start in starts]
