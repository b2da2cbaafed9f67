"""The four figures, older clients and deprecated features: what `builderhelp report` prints, plotted."""

import math
from collections.abc import Callable, Collection
from datetime import date
from functools import partial
from typing import Any

from litestar import get

from builderhelp.admin.deprecations import Drain
from builderhelp.admin.report import HIT_RATE_TARGET, ROUTING_TARGET, Report, percent, weekly_report
from builderhelp.admin.weeks import WEEK, Week
from builderhelp.api.errors import SiteError
from builderhelp.web.dashboard.charts import Chart, Point, chart, count_levels
from builderhelp.web.dashboard.page import ADMIN_PATH, CurrentDashboard, Dashboard, DashboardController
from builderhelp.web.session import Interrupted, Page

_HISTORY_WEEKS = 60  # enough to mark the invented weeks of any plot
_PLOTTED_WEEKS = 12
_ROUTING_FLOORS = (0.998, 0.996, 0.99, 0.98, 0.9, 0.8, 0.5, 0)


async def _report(dashboard: Dashboard) -> Report:
    site = dashboard.site
    await dashboard.worker.reporter.flush()
    sunset, week = site.settings.legacy_sunset, dashboard.asked("week")
    try:
        return await weekly_report(
            site.store, site.snapshot, sunset, dashboard.session.now, week, _HISTORY_WEEKS
        )
    except SiteError as error:
        raise Interrupted(dashboard.not_found("Nothing to show", str(error))) from None


def _page(dashboard: Dashboard, template: str, report: Report, **values: Any) -> Page:
    later = report.week + WEEK
    return dashboard.page(
        template,
        report=report,
        week=report.weeks[-1],
        weeks=report.weeks[-_PLOTTED_WEEKS:],
        earlier=report.week - WEEK,
        later=later if later <= dashboard.site.today else None,
        **values,
    )


class Figures(DashboardController):
    path = ADMIN_PATH

    @get()
    async def show(self, dashboard: CurrentDashboard) -> Page:
        report = await _report(dashboard)
        weeks = report.weeks[-_PLOTTED_WEEKS:]
        invented = _invented(report)
        lowest = min((week.routing_rate for week in weeks if week.routing_rate is not None), default=1)
        floor = next(floor for floor in _ROUTING_FLOORS if floor <= lowest)
        incidents = [
            Point(week.start, week.incidents if week.requests or week.incidents else None, week.incidents > 0)
            for week in weeks
        ]
        used = {week.start: 0 for week in weeks if week.requests}
        for use in (use for drain in report.deprecated.values() for use in drain.weeks):
            used[use.start] = used.get(use.start, 0) + use.calls
        charts = {
            "cache_hit_rate": _shares(weeks, lambda week: week.hit_rate, 0, HIT_RATE_TARGET),
            "contamination": _counts(incidents, invented),
            "header_routing": _shares(weeks, lambda week: week.routing_rate, floor, ROUTING_TARGET),
            "deprecated_use": _counts([Point(week.start, used.get(week.start)) for week in weeks], invented),
        }
        return _page(dashboard, "figures.html", report, charts=charts, deprecated_calls=used)


class Retiring(DashboardController):
    path = f"{ADMIN_PATH}/retiring"

    @get()
    async def show(self, dashboard: CurrentDashboard) -> Page:
        report = await _report(dashboard)
        older = _shares(report.weeks[-_PLOTTED_WEEKS:], lambda week: week.legacy_share, 0, None)
        used = {name: drain for name, drain in report.deprecated.items() if drain.weeks}
        charts = {name: _draining(drain, _invented(report)) for name, drain in used.items()}
        return _page(dashboard, "retiring.html", report, older_chart=older, charts=charts)


def _invented(report: Report) -> set[date]:
    return {week.start for week in report.weeks if week.invented}


def _shares(
    weeks: list[Week], share_of: Callable[[Week], float | None], floor: float, target: float | None
) -> Chart:
    shares = [(week.start, share_of(week)) for week in weeks]
    return chart(
        [Point(start, share, share is not None and share < (target or 0)) for start, share in shares],
        [floor, (floor + 1) / 2, 1],
        partial(percent, places=2),
        [] if target is None else [(weeks[0].start, target), (weeks[-1].start, target)],
        {week.start for week in weeks if week.invented},
    )


def _counts(points: list[Point], invented: Collection[date]) -> Chart:
    levels = count_levels(max(point.value or 0 for point in points))
    return chart(points, levels, _count, invented=invented)


def _draining(drain: Drain, invented: Collection[date]) -> Chart:
    first = drain.weeks[0]
    return chart(
        [Point(week.start, week.calls, week.calls > math.ceil(week.allowed)) for week in drain.weeks],
        count_levels(max(week.calls for week in drain.weeks)),
        _count,
        [(first.start, first.allowed), (max(first.start, drain.removal), 0)],
        invented,
        bars=True,
    )


def _count(value: float) -> str:
    return f"{value:,.0f}"
