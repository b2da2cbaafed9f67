"""Where the marks of a weekly chart go. A template draws them as SVG."""

from collections.abc import Callable, Collection, Sequence
from datetime import date
from itertools import groupby

from msgspec import Struct

from builderhelp.admin.weeks import WEEK

WIDTH, HEIGHT = 380, 124
LEFT, RIGHT, TOP, BOTTOM = 46, WIDTH - 2, 8, HEIGHT - 22


class Point(Struct, frozen=True):
    week: date
    value: float | None  # None leaves a gap
    misses: bool = False


class Mark(Struct, frozen=True):
    x: float
    y: float
    text: str = ""
    misses: bool = False


class Chart(Struct, frozen=True, kw_only=True):
    marks: list[Mark]
    strokes: list[str]  # through each run of weeks that have data; none for bars
    slot: float  # a week's width
    guide: str  # the target
    levels: list[Mark]
    first: date
    last: date
    invented: list[float]  # the middle of each such week


def chart(
    points: Sequence[Point],
    levels: Sequence[float],
    written: Callable[[float], str],
    guide: Sequence[tuple[date, float]] = (),
    invented: Collection[date] = (),
    bars: bool = False,
) -> Chart:
    """`levels` are the grid's lines, from the bottom to the top."""
    first, last = points[0].week, max([points[-1].week, *(day for day, _ in guide)])
    slot = (RIGHT - LEFT) / ((last - first) / WEEK + 1)

    def x(day: date) -> float:
        return round(LEFT + slot * ((day - first) / WEEK + 0.5), 1)

    def y(value: float) -> float:
        return round(BOTTOM - (BOTTOM - TOP) * (value - levels[0]) / (levels[-1] - levels[0]), 1)

    marks = [
        None
        if one.value is None
        else Mark(x(one.week), y(one.value), f"Week of {one.week}: {written(one.value)}", one.misses)
        for one in points
    ]
    runs = [] if bars else [list(run) for has_data, run in groupby(marks, bool) if has_data]
    return Chart(
        marks=[mark for mark in marks if mark],
        strokes=[" ".join(f"{mark.x},{mark.y}" for mark in run if mark) for run in runs],
        slot=round(slot, 2),
        guide=" ".join(f"{x(day)},{y(value)}" for day, value in guide),
        levels=[Mark(LEFT, y(level), written(level)) for level in levels],
        first=first,
        last=last,
        invented=[x(one.week) for one in points if one.week in invented],
    )


def count_levels(most: float) -> list[float]:
    """Round numbers from nought to at least `most`."""
    steps = (step * 10**power for power in range(20) for step in (1, 2, 3, 4, 5, 6, 8))
    half = next(step for step in steps if 2 * step >= most)
    return [0, half, 2 * half]
