"""Times each search on the dashboard and as a command, and checks what it finds."""

import html
import re
import statistics
import time
from collections.abc import Callable, Iterator
from functools import partial
from urllib.parse import urlencode

import httpx2
import msgspec

from benchmarks import BenchmarkError, work
from benchmarks.audit.trail import FORGOTTEN_PARCEL, IDLE_CUSTOMERS, STAFF
from benchmarks.goals import Verdict
from benchmarks.interfaces.signing_in import person
from benchmarks.interfaces.timing import lists_during
from benchmarks.processes import run
from benchmarks.site import BUILDERHELP, Site


class Search(msgspec.Struct, frozen=True):
    title: str
    filters: dict[str, str]
    """The command's options, which the dashboard's fields are named after. A flag's value is "on"."""
    finds: bool = True


SEARCHES = (
    Search("the newest calls", {}),
    Search("by parcel", {"parcel": work.parcel_id(1)}),
    Search("by customer", {"customer": work.customer_id(1)}),
    Search("by subject", {"subject": work.customer_id(1)}),
    Search("denied calls", {"denied": "on"}),
    Search("a parcel in the oldest call alone", {"parcel": FORGOTTEN_PARCEL}),
    Search("no match: a subject", {"subject": "nobody"}, finds=False),
    Search("no match: a busy subject's denied calls", {"subject": STAFF[1], "denied": "on"}, finds=False),
    *(
        Search(f"no match: a customer with {parcels} parcels", {"customer": customer}, finds=False)
        for customer, parcels in IDLE_CUSTOMERS.items()
    ),
)


def measure(site: Site, pace: str, rounds: int, core: int | None) -> Iterator[Verdict]:
    def timed(title: str, step: Callable[[], object]) -> Verdict:
        return Verdict(
            f"{pace}: {title}", statistics.median(_seconds(step) for _ in range(rounds)) * 1e3, " ms"
        )

    with site.serving(core) as server, person(site, server, "admin") as (browser, _):
        pages: list[Verdict] = []

        def browse() -> None:
            pages.append(
                timed("dashboard, the figures", lambda: browser.get("/admin/figures").raise_for_status())
            )
            for search in SEARCHES:
                pages.append(timed(f"dashboard, {search.title}", partial(_on_dashboard, browser, search)))

        lists = lists_during(site, server, "the dashboard's searches", browse)
    yield from pages
    yield Verdict(f"{pace}: another client's tools/list meanwhile, p99", lists.p99_ms, " ms")
    yield Verdict(f"{pace}: the slowest of those", lists.slowest_ms, " ms")
    yield timed("builderhelp report", lambda: run([BUILDERHELP, "report"], site.environment))
    for search in SEARCHES:
        yield timed(f"builderhelp audit, {search.title}", partial(_as_command, site, search))


def _seconds(step: Callable[[], object]) -> float:
    began = time.perf_counter()
    step()
    return time.perf_counter() - began


def _on_dashboard(browser: httpx2.Client, search: Search) -> None:
    """A page that ran out of time is followed, until one is full or the trail ends."""
    queries, has_found = [f"?{urlencode(search.filters)}"], False
    while queries:
        page = browser.get(f"/admin/audit{html.unescape(queries[0])}").raise_for_status().text
        has_found |= "Calls, newest first" in page
        queries = re.findall(r'href="([^"]+)"[^>]*>Search further back', page)
    _check(search, has_found)


def _as_command(site: Site, search: Search) -> None:
    options = [f"--{name}={value}".removesuffix("=on") for name, value in search.filters.items()]
    _check(
        search, bool(msgspec.json.decode(run([BUILDERHELP, "audit", "--json", *options], site.environment)))
    )


def _check(search: Search, has_found: bool) -> None:
    if has_found != search.finds:
        raise BenchmarkError(f'The search "{search.title}" found {"calls" if has_found else "nothing"}.')
