"""Times the queries, and checks those that SQLite answers too."""

import math
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from typing import Any

from benchmarks import BenchmarkError, answers, work
from benchmarks.goals import Verdict, at_most
from benchmarks.interfaces.timing import lists_during
from benchmarks.processes import Server
from benchmarks.queries.records import Scale
from benchmarks.site import Site
from benchmarks.workloads import PARCEL, tool_call

Arguments = dict[str, Any]

BESIDE_SQLITE: list[tuple[str, float, Arguments, str]] = [
    (
        "a group-by, of the homes' rows",
        5,
        {"section": "orders", "group_by": ["item"], "select": ["count(*)", "sum(price)"]},
        "SELECT item, count(*), sum(price) FROM orders GROUP BY item",
    ),
    (
        "a group-by, of parcels with one row each",
        5,
        {"section": "parcels", "group_by": ["use"], "select": ["count(*)", "sum(amount)"]},
        "SELECT use, count(*), sum(amount) FROM parcels GROUP BY use",
    ),
    (
        "two sections",
        6,
        {"section": "orders", "group_by": ["job.community"], "select": ["count(*)", "sum(price)"]},
        "SELECT community, count(*), sum(price) FROM orders JOIN job USING (parcel) GROUP BY community",
    ),
]

QUESTIONS: dict[str, Arguments] = {
    "our homes": {"section": "job", "select": ["address"]},
    "warranties that end soon": {
        "section": "warranties",
        "where": "end_date between today and today + 60",
        "select": ["item", "end_date", "job.address"],
    },
    "a recalled model": {
        "section": "equipment",
        "where": "model = 'EW-50G'",
        "select": ["installer", "job.address"],
    },
    "open claims": {"section": "claims", "where": "status != 'Closed'", "order_by": ["reported_date"]},
    "failed inspections": {
        "section": "inspections",
        "where": "result contains 'fail' and month(date) = month(today - 1 month)",
    },
    "late milestones": {"section": "schedule", "where": "planned_date < today and actual_date is null"},
    "change orders by community and month": {
        "section": "change_orders",
        "group_by": ["job.community", "month(approved_date)"],
        "select": ["sum(price)", "sum(cost)"],
    },
    "paid draws with no waiver": {
        "section": "draws",
        "where": "status = 'Paid' and not exists(lien_waivers where draw_number = this.draw_number)",
    },
    "what our homes sold for": {
        "section": "sales",
        "where": "exists(job)",
        "group_by": ["year(sale_date)"],
        "select": ["avg(amount)"],
    },
}
_WHOLE_COUNTY = {"section": "sales", "group_by": ["year(sale_date)"], "select": ["sum(amount)"]}
_JOINED = ("job", "lien_waivers")


def measure(site: Site, scale: Scale, rounds: int, core: int | None) -> Iterator[Verdict]:
    site.read_into_memory()
    with site.serving(core) as server:
        ask = partial(_ask, site, server)
        ask("query_records", **QUESTIONS["our homes"])  # the first loads the parser
        with closing(sqlite3.connect(site.root / "plain.db")) as plain:
            for title, goal, arguments, sql in BESIDE_SQLITE:
                _check(title, ask("query_records", **arguments)["rows"], plain.execute(sql).fetchall())
                ours = _cost(server.cpu_seconds, partial(ask, "query_records", **arguments), rounds)
                theirs = _cost(time.process_time, lambda: plain.execute(sql).fetchall(), rounds)  # noqa: B023
                yield at_most(f"{title} ({ours * 1e3:.0f} ms), over SQLite's time", ours / theirs, goal)

        for title, arguments in QUESTIONS.items():
            sections = {arguments["section"], *(name for name in _JOINED if name in str(arguments))}
            ours = _cost(server.cpu_seconds, partial(ask, "query_records", **arguments), rounds)
            theirs = _cost(server.cpu_seconds, partial(_home_by_home, site, server, scale, sections), 1)
            yield at_most(f"{title} ({ours * 1e3:.0f} ms), over asking home by home", ours / theirs, 1)

        idle = lists_during(site, server, "nothing", lambda: time.sleep(1)).p99_ms
        for title, step in (
            ("a query of all the county's rows", partial(ask, "query_records", **_WHOLE_COUNTY)),
            (
                "a crowded parcel's filter",
                partial(ask, "get_crowded", parcel_id=work.parcel_id(0), where={"item": "Deck"}),
            ),
        ):
            began = time.perf_counter()
            p99 = lists_during(site, server, title, lambda: [step() for _ in range(rounds)]).p99_ms  # noqa: B023
            each = (time.perf_counter() - began) / rounds
            yield at_most(
                f"another caller's p99 during {title} ({each:.2f} s)", p99, max(each * 10, idle * 10), " ms"
            )


def _ask(site: Site, server: Server, tool: str, **arguments: Any) -> Any:
    answer = answers.ask(server, tool_call(tool, **arguments), site.staff)
    if not answer["rows"]:
        raise BenchmarkError(f"{arguments} gave no rows: {answer}")
    return answer


def _cost(clock: Callable[[], float], step: Callable[[], object], rounds: int) -> float:
    """Processor seconds for each. A process's are counted in ticks of 10 ms, so a short step is repeated."""
    began, runs = clock(), 0
    while runs < rounds or clock() - began < 0.1:
        step()
        runs += 1
    return (clock() - began) / runs


def _home_by_home(site: Site, server: Server, scale: Scale, sections: set[str]) -> None:
    """One call a home, for just the sections that the question needs."""
    request = tool_call("get_owner_packet", parcel_id=PARCEL, sections=sorted(sections))
    with answers.connect(server) as connection:
        for home in range(scale.homes):
            answers.result_of(connection, request, site.staff, home)


def _check(title: str, ours: list[list[Any]], theirs: list[Any]) -> None:
    for (*group, total), (*their_group, their_total) in zip(ours, sorted(theirs), strict=True):
        if group != their_group or not math.isclose(total, their_total):
            raise BenchmarkError(f"{title}: BuilderHelp gave {ours}, and SQLite {theirs}.")
