"""Figures held against the project's goals."""

from collections.abc import Iterator

import msgspec

from benchmarks import OURS
from benchmarks.peers.launch import PYTHON_SDK
from benchmarks.throughput import Results
from benchmarks.workloads import WORKLOADS

OVER_THE_FASTEST_PEER = 3
P99_SHARE = 1 / 3
IDLE_MEMORY_SHARE = 1.2


class Verdict(msgspec.Struct, frozen=True):
    subject: str
    value: float
    unit: str
    goal: str = ""
    met: bool | None = None


def at_least(subject: str, value: float, goal: float | None, unit: str = "x") -> Verdict:
    if goal is None:
        return Verdict(subject, value, unit)
    return Verdict(subject, value, unit, f"at least {goal:.3g}{unit}", value >= goal)


def at_most(subject: str, value: float, goal: float | None, unit: str = "x") -> Verdict:
    if goal is None:
        return Verdict(subject, value, unit)
    return Verdict(subject, value, unit, f"at most {goal:.3g}{unit}", value <= goal)


def judge(results: Results) -> Iterator[Verdict]:
    python = PYTHON_SDK.title
    for name, figures in results.figures.items():
        workload = WORKLOADS[name]
        rates = {server: figure.median.requests_a_second for server, figure in figures.items()}
        ours = rates.pop(OURS)
        if workload.baseline:
            baseline = results.figures[workload.baseline][OURS].median.requests_a_second
            subject = f"{workload.title}, over {WORKLOADS[workload.baseline].title}"
            yield at_least(subject, ours / baseline, workload.goal)
        if python in rates:
            goal = workload.postgres_goal if results.postgres else workload.goal
            yield at_least(f"{workload.title}, over the {python}", ours / rates[python], goal)
            p99 = figures[OURS].median.p99_ms / figures[python].median.p99_ms
            goal = None if results.postgres else P99_SHARE
            yield at_most(f"{workload.title}, p99 against the {python}'s", p99, goal)
        if rates.keys() - {python}:
            fastest = max(rates, key=rates.__getitem__)
            goal = None if results.postgres else OVER_THE_FASTEST_PEER
            yield at_least(
                f"{workload.title}, over the fastest peer ({fastest})", ours / rates[fastest], goal
            )
    if python in results.idle_bytes:
        share = results.idle_bytes[OURS] / results.idle_bytes[python]
        yield at_most(f"idle memory, against the {python}'s", share, IDLE_MEMORY_SHARE)
