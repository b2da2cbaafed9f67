"""Repeats one step, and sums up how long it took."""

import math
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from http.client import HTTPConnection
from pathlib import Path
from typing import Any

import msgspec

from benchmarks import BenchmarkError, answers
from benchmarks.processes import START_SECONDS, Server
from benchmarks.site import Site
from benchmarks.workloads import LIST, Request

_WARM_UP = 2
_LEAST_RUNS = 3
_PAUSE_SECONDS = 0.002  # leaves the processor to the slow work


class Plan(msgspec.Struct, frozen=True):
    parcels: int
    large_import_rows: int
    seconds: float
    real_data: Path | None
    core: int | None


class Timing(msgspec.Struct, frozen=True):
    subject: str
    p50_ms: float
    p99_ms: float
    slowest_ms: float
    cpu_ms: float
    """The server's or the command's processor time, for each run."""
    runs: int


def summary(subject: str, seconds: Sequence[float], cpu_seconds: float) -> Timing:
    ms, runs = sorted(each * 1e3 for each in seconds), len(seconds)
    p99 = ms[math.ceil(runs * 0.99) - 1]
    return Timing(subject, statistics.median(ms), p99, ms[-1], cpu_seconds * 1e3 / runs, runs)


def repeat(
    subject: str, step: Callable[[int], object], server: Server, go_on: Callable[[int], bool]
) -> Timing:
    """Each step is given its number. The first few are not timed."""
    for number in range(_WARM_UP):
        step(number)
    seconds: list[float] = []
    used = server.cpu_seconds()
    while len(seconds) < _LEAST_RUNS or go_on(_WARM_UP + len(seconds)):
        began = time.perf_counter()
        step(_WARM_UP + len(seconds))
        seconds.append(time.perf_counter() - began)
    return summary(subject, seconds, server.cpu_seconds() - used)


def lists_during(site: Site, server: Server, title: str, slow_work: Callable[[], object]) -> Timing:
    """Times another client's tools/list for as long as the work lasts."""
    with ThreadPoolExecutor(1) as thread, answers.connect(server) as connection:

        def list_tools(step: int) -> None:
            answers.result_of(connection, LIST.request, site.homeowners[0])

        def go_on(steps: int) -> bool:
            # Begun here, so that none of the work falls among the steps that are not timed.
            if not begun:
                begun.append(thread.submit(slow_work))
            time.sleep(_PAUSE_SECONDS)
            return not begun[0].done()

        begun: list[Future[object]] = []
        timing = repeat(f"tools/list during {title}", list_tools, server, go_on)
        begun[0].result()
    return timing


class Bench(msgspec.Struct, frozen=True):
    plan: Plan
    site: Site
    server: Server
    connection: HTTPConnection

    def time(self, subject: str, step: Callable[[int], object], most: int = 5000) -> Timing:
        """Goes on for the plan's seconds, but not past `most` steps."""
        end = time.monotonic() + self.plan.seconds
        return repeat(subject, step, self.server, lambda steps: steps < most and time.monotonic() < end)

    def ask(self, request: Request, token: str, must_hold: str = "") -> Any:
        result = answers.result_of(self.connection, request, token)
        answer = result.get("structuredContent", result)
        if must_hold.encode() not in msgspec.json.encode(answer):
            raise BenchmarkError(f'The answer to {request.params} lacks "{must_hold}": {str(answer)[:400]}')
        return answer

    def wait_for_tool(self, name: str) -> None:
        def is_listed() -> bool:
            return any(
                tool["name"] == name for tool in answers.ask(self.server, LIST.request, self.site.staff)
            )

        wait_until(is_listed, f"{name} was not listed")
        self.connection.close()  # the server may have ended it as idle; the next request opens another


def wait_until(is_so: Callable[[], object], failure: str) -> None:
    deadline = time.monotonic() + START_SECONDS
    while not is_so():
        if time.monotonic() > deadline:
            raise BenchmarkError(f"{failure} within {START_SECONDS} seconds.")
        time.sleep(0.05)
