"""The four figures, each against its target."""

import math
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from builderhelp.engine.wording import counted
from builderhelp.figures.draining import Drain
from builderhelp.figures.weeks import Week

HIT_RATE_TARGET = 0.7
ROUTING_TARGET = 0.999


class Figure(Struct, frozen=True):
    title: str
    target: str
    state: Literal["met", "missed", "no data"]
    value: float | None
    shown: str
    basis: str


class Figures(Struct, frozen=True):
    cache_hit_rate: Figure
    contamination: Figure
    header_routing: Figure
    deprecated_use: Figure


def percent(share: float | None, places: int = 1) -> str:
    """Rounded down, so that a figure just under its target never reads as meeting it."""
    if share is None:
        return "no data"
    steps = math.floor(round(share * 10 ** (2 + places), 6))
    return f"<{10**-places:g}%" if share and not steps else f"{steps / 10**places:g}%"


def judge(week: Week, drains: Mapping[str, Drain]) -> Figures:
    return Figures(_cache(week), _contamination(week), _routing(week), _deprecated(week, drains))


def _cache(week: Week) -> Figure:
    title, target, rate = "Catalog cache hits", f"{percent(HIT_RATE_TARGET)} or more", week.hit_rate
    if rate is None:
        return Figure(title, target, "no data", None, "no data", "No agent host reported its hits.")
    basis = f"{week.cache_hits:,} of {week.cache_lookups:,} lookups, as hosts report them."
    return Figure(title, target, "met" if rate >= HIT_RATE_TARGET else "missed", rate, percent(rate), basis)


def _contamination(week: Week) -> Figure:
    title, target = "Cross-user contamination", "zero incidents"
    if not (week.requests or week.incidents):
        return Figure(title, target, "no data", None, "no data", "No request was served.")
    basis = f"Incidents in {counted(week.requests, 'request')}."
    return Figure(
        title, target, "missed" if week.incidents else "met", week.incidents, f"{week.incidents}", basis
    )


def _routing(week: Week) -> Figure:
    title, target, rate = "Header routing", f"{percent(ROUTING_TARGET)} or more", week.routing_rate
    if rate is None:
        return Figure(title, target, "no data", None, "no data", "No request came through a gateway.")
    basis = f"{week.routed:,} of {week.routing_attempts:,} requests."
    return Figure(title, target, "met" if rate >= ROUTING_TARGET else "missed", rate, percent(rate, 2), basis)


def _deprecated(week: Week, drains: Mapping[str, Drain]) -> Figure:
    title, target = "Deprecated use", "drained in 12 months"
    calls = sum(drain.calls for drain in drains.values())
    behind = [name for name, drain in drains.items() if drain.misses_target]
    if not (week.requests or calls or behind):
        return Figure(title, target, "no data", None, "no data", "No request was served.")
    basis = (
        f"Calls in the week. Above the line lately: {', '.join(behind)}."
        if behind
        else "Calls in the week. No feature is above its line."
    )
    return Figure(title, target, "missed" if behind else "met", calls, f"{calls:,}", basis)
