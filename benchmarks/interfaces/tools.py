"""The built-in tools, a prompt and a completion, as staff and as a homeowner."""

import csv
import random
from collections.abc import Callable, Iterator
from functools import partial

from benchmarks import work
from benchmarks.interfaces.timing import Bench, Timing
from benchmarks.processes import run
from benchmarks.search import Home, invented_homes
from benchmarks.site import BUILDERHELP, Site
from benchmarks.workloads import Request, tool_call

_HOMES = 100  # those that are asked about, each with a punch list
_LONG_SECTION_HOMES = 20
_LONG_SECTION_ROWS = 600
_TODOS = 10


def _address(home: Home) -> str:
    return f"{home.number} {home.street} {home.kind}"


def _add_sections(site: Site, homes: list[Home], much_visited: list[Home]) -> None:
    sheets = {
        "job": [("parcel", "address"), *((home.parcel_id, _address(home)) for home in homes)],
        "visits": [
            ("parcel", "note"),
            *(
                (
                    home.parcel_id,
                    f"Invented visit {n}: walked the site with the framer, and agreed what is next",
                )
                for home in much_visited
                for n in range(_LONG_SECTION_ROWS)
            ),
        ],
    }
    options = [
        "--jurisdiction",
        work.JURISDICTION,
        "--parcel",
        "parcel",
        "--scope",
        "property:read",
        "--public-record",
    ]
    for name, rows in sheets.items():
        path = site.folder / f"{name}.csv"
        with path.open("w", newline="") as file:
            csv.writer(file).writerows((parcel.rpartition(":")[2], value) for parcel, value in rows)
        run([BUILDERHELP, "import", path, "--as", name, *options], site.environment)


def measure(bench: Bench) -> Iterator[Timing]:
    site, staff = bench.site, bench.site.staff
    homes = list(invented_homes(site.size))
    drawn = random.Random(0).sample(range(len(homes)), _HOMES + _LONG_SECTION_HOMES)
    usual, much_visited = drawn[:_HOMES], drawn[_HOMES:]
    _add_sections(site, homes, [homes[n] for n in much_visited])
    bench.wait_for_tool("get_visits")

    projects = {}
    for n in usual:
        made = bench.ask(tool_call("create_project", title="Invented", parcel_id=work.parcel_id(n)), staff)
        projects[n] = made["project_id"]
        for _ in range(_TODOS):
            bench.ask(tool_call("write_todo", project_id=projects[n], title="Invented"), staff)

    def of_parcel(tool: str, n: int, **more: object) -> Request:
        return tool_call(tool, parcel_id=work.parcel_id(n), **more)

    def completion(n: int) -> Request:
        prompt = {"type": "ref/prompt", "name": "handover_summary"}
        typed = {"name": "parcel_id", "value": work.parcel_id(n)[:-1]}
        return Request("completion/complete", {"ref": prompt, "argument": typed})

    # From a parcel's number to a request, and text that its answer must hold.
    reads: dict[str, tuple[Callable[[int], Request], str]] = {
        "get_owner_packet": (partial(of_parcel, "get_owner_packet"), "Invented"),
        "get_customer_packet": (
            lambda n: tool_call("get_customer_packet", customer_id=work.customer_id(site.size.owner(n))),
            "Invented",
        ),
        "find_parcels, no query": (lambda n: tool_call("find_parcels"), "parcel_id"),
        "find_parcels, an address": (
            lambda n: tool_call("find_parcels", query=_address(homes[n])),
            "parcel_id",
        ),
        "a section, filtered": (partial(of_parcel, "get_selections", since="2025-01-01"), "Invented"),
        "get_punch_list": (partial(of_parcel, "get_punch_list"), "Invented"),
        "list_projects": (lambda n: tool_call("list_projects"), "Invented"),
        "list_todos": (lambda n: tool_call("list_todos", project_id=projects[n]), "Invented"),
        "a prompt": (
            lambda n: Request(
                "prompts/get", {"name": "handover_summary", "arguments": {"parcel_id": work.parcel_id(n)}}
            ),
            "Invented",
        ),
        "a completion": (completion, work.JURISDICTION),
    }
    callers = {
        "staff": dict.fromkeys(drawn, staff),
        "homeowner": {n: site.homeowners[site.size.owner(n)] for n in drawn},
    }

    def time(subject: str, requests: list[tuple[Request, str]], must_hold: str) -> Timing:
        for request, token in requests:
            bench.ask(request, token, must_hold)
        return bench.time(subject, lambda step: bench.ask(*requests[step % len(requests)]))

    for subject, (request_for, must_hold) in reads.items():
        for who, tokens in callers.items():
            yield time(f"{subject}, {who}", [(request_for(n), tokens[n]) for n in usual], must_hold)
    for who, tokens in callers.items():
        cursors = {n: bench.ask(of_parcel("get_visits", n), tokens[n])["next_cursor"] for n in much_visited}
        pages = [(of_parcel("get_visits", n, cursor=cursor), tokens[n]) for n, cursor in cursors.items()]
        yield time(f"a section's second page, {who}", pages, "Invented")
