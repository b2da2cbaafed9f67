"""The pages that only look: Health, Audit and View as."""

import re
from collections import Counter
from datetime import timedelta

from litestar import get
from litestar.params import FromQuery

from builderhelp.access.roles import customers_first
from builderhelp.admin.audit import audit_query
from builderhelp.admin.sources import list_sources
from builderhelp.admin.view_as import view_as
from builderhelp.api import SiteError, ToolError
from builderhelp.store.activity import audit, counters
from builderhelp.store.activity.refreshes import last_outcome
from builderhelp.store.records.catalog_state import list_incidents
from builderhelp.web.dashboard.page import ADMIN_PATH, PAGE_ROWS, CurrentDashboard, DashboardController
from builderhelp.web.session import Page, each_of

_HEALTH_DAYS = 7
_FILTERS = ("parcel", "customer", "subject", "since", "denied")


class HealthPage(DashboardController):
    path = f"{ADMIN_PATH}/health"

    @get()
    async def show(self, dashboard: CurrentDashboard) -> Page:
        site = dashboard.site
        await dashboard.worker.reporter.flush()
        first = site.today - timedelta(days=_HEALTH_DAYS - 1)
        counts: dict[str, Counter[str]] = {"verdict": Counter(), "source": Counter()}
        for total in await counters.totals_by_day(site.store.activity, list(counts), first, site.today):
            counts[total.kind][total.name] += total.count
        return dashboard.page(
            "health.html",
            days=_HEALTH_DAYS,
            incidents=await list_incidents(site.store.records),
            problems=[str(problem) for problem in site.loader.problems],
            sources=await list_sources(site),
            refreshed=await last_outcome(site.store.activity),
            refresh_every=site.settings.refresh_every,
            fetches=counts["source"],
            verdicts=[(*name.rsplit("|", 2), count) for name, count in sorted(counts["verdict"].items())],
        )


class Audit(DashboardController):
    path = f"{ADMIN_PATH}/audit"

    @get()
    async def show(self, dashboard: CurrentDashboard, before: FromQuery[str] = "") -> Page:
        await dashboard.worker.reporter.flush()
        site, typed = dashboard.site, {name: text for name in _FILTERS if (text := dashboard.asked(name))}
        parcel, customer, subject, since, denied = map(typed.get, _FILTERS)
        try:
            query = await audit_query(site, parcel, customer, subject, since, bool(denied))
        except SiteError as error:
            return dashboard.page("audit.html", error, found=None)
        place = re.fullmatch(r"([0-9]{1,18})\.([0-9]{1,9})", before)
        start = audit.Position(int(place[1]), int(place[2])) if place else None
        found = await audit.search(
            site.store.activity, query, PAGE_ROWS, start, site.services.limits.audit_search_seconds
        )
        onward = found.rest and {**typed, "before": f"{found.rest.batch}.{found.rest.index}"}
        return dashboard.page(
            "audit.html", found=found, onward=onward, is_full=len(found.records) == PAGE_ROWS
        )


class ViewAs(DashboardController):
    path = f"{ADMIN_PATH}/view-as"

    @get()
    async def show(self, dashboard: CurrentDashboard, customer: FromQuery[list[str] | None] = None) -> Page:
        roles = [role.name for role in customers_first(dashboard.site.snapshot.roles)]
        whom = {name: dashboard.asked(name) for name in ("person", "role", "parcel")}
        if not (whom["person"] or whom["role"]):
            return dashboard.page("view_as.html", roles=roles, view=None)
        try:
            view, packets = await view_as(dashboard.operator, customers=each_of(customer or []), **whom)
        except (SiteError, ToolError) as error:
            return dashboard.page("view_as.html", error, roles=roles, view=None)
        return dashboard.page("view_as.html", roles=roles, view=view, packets=packets)
