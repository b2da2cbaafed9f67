"""Incidents, the sources' health, and each cache scope that was given with its basis."""

from collections import Counter
from datetime import timedelta

from builderhelp.admin.sources import list_sources
from builderhelp.store.activity import counters
from builderhelp.store.records.catalog_state import list_incidents
from builderhelp.web.admin.desk import Desk, Page

_DAYS = 7


async def show(desk: Desk) -> Page:
    site = desk.site
    await desk.worker.reporter.flush()
    first = site.today - timedelta(days=_DAYS - 1)
    counts: dict[str, Counter[str]] = {"verdict": Counter(), "source": Counter()}
    for total in await counters.totals_by_day(site.store.activity, list(counts), first, site.today):
        counts[total.kind][total.name] += total.count
    return Page(
        "health.html",
        {
            "days": _DAYS,
            "incidents": await list_incidents(site.store.records),
            "problems": [str(problem) for problem in site.loader.problems],
            "sources": await list_sources(site),
            "fetches": counts["source"],
            "verdicts": [(*name.rsplit("|", 2), count) for name, count in sorted(counts["verdict"].items())],
        },
    )
