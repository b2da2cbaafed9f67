"""Timing the servers, in rounds that take them by turns so that noise falls on all alike."""

import itertools
import os
import platform
import re
import statistics
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

import msgspec

from benchmarks import answers, say, wrk
from benchmarks.lineup import Lineup
from benchmarks.processes import Server
from benchmarks.site import Site
from benchmarks.workloads import Workload

NEW_TOKENS_A_SECOND = 12_000
"""More than one core can verify."""


class Figure(msgspec.Struct, frozen=True):
    median: wrk.Timing
    rounds: list[wrk.Timing]


class Results(msgspec.Struct, frozen=True):
    machine: str
    load: wrk.Load
    postgres: bool
    tools: int
    idle_bytes: dict[str, int]
    """By server: resident memory once it has given its first answers."""
    figures: dict[str, dict[str, Figure]]
    """By workload, then by server."""


def measure(
    lineup: Lineup, site: Site, workloads: Sequence[Workload], load: wrk.Load, rounds: int
) -> Results:
    peers = [server for _, server in lineup.peers]
    idle_bytes = {server.name: server.resident_bytes() for server in (lineup.ours, *peers)}
    entrants = {
        workload.name: [lineup.ours_by_workload[workload.name], *([] if workload.baseline else peers)]
        for workload in workloads
    }
    seeds = itertools.count()

    def run(server: Server, workload: Workload, seconds: int) -> wrk.Timing:
        tokens = _tokens(site, workload, seconds)
        return wrk.run(server, workload, tokens, msgspec.structs.replace(load, seconds=seconds), next(seeds))

    say("Warming up")
    site.read_into_memory()
    for server in {server for servers in entrants.values() for server in servers}:
        answers.introduce_homeowners(server, site)
    warm_up_seconds = {peer.title: peer.warm_up_seconds for peer, _ in lineup.peers}
    for workload in workloads:
        for server in entrants[workload.name]:
            run(server, workload, warm_up_seconds.get(server.name, 1))

    timings: dict[str, dict[str, list[wrk.Timing]]] = defaultdict(lambda: defaultdict(list))
    for number in range(rounds):
        say(f"Round {number + 1} of {rounds}")
        site.read_into_memory()
        for workload in workloads:
            servers = entrants[workload.name]
            first = number % len(servers)
            for server in servers[first:] + servers[:first]:
                timings[workload.name][server.name].append(run(server, workload, load.seconds))

    figures = {
        workload: {server: Figure(_median(runs), runs) for server, runs in by_server.items()}
        for workload, by_server in timings.items()
    }
    return Results(_machine(), load, site.database_url is not None, lineup.tools, idle_bytes, figures)


def _tokens(site: Site, workload: Workload, seconds: int) -> Sequence[str]:
    match workload.callers:
        case "homeowners":
            return site.homeowners
        case "staff":
            return [site.staff]
        case "newcomers":
            return site.new_homeowner_tokens(NEW_TOKENS_A_SECOND * seconds)


def _median(timings: Sequence[wrk.Timing]) -> wrk.Timing:
    return wrk.Timing(*map(statistics.median, zip(*map(msgspec.structs.astuple, timings), strict=True)))


def _machine() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    processor = model[1] if model else platform.machine()
    return f"{processor}, {len(os.sched_getaffinity(0))} cores, Python {platform.python_version()}"
