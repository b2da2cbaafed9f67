"""Results as Markdown tables, which read well in a terminal and can be pasted into a page."""

from collections.abc import Iterable, Sequence

from benchmarks.goals import Verdict
from benchmarks.interfaces.timing import Timing
from benchmarks.throughput import Figure, Results
from benchmarks.workloads import WORKLOADS

WRK_TOO_BUSY = 0.9


def method(results: Results) -> str:
    load = results.load
    rounds = max(len(figure.rounds) for figures in results.figures.values() for figure in figures.values())
    return (
        f"{load.size.parcels:,} parcels, {load.size.customers:,} customers, {results.tools} tools,"
        f" {'PostgreSQL' if results.postgres else 'SQLite'}; {load.connections} connections;"
        f" {'not pinned' if load.core is None else 'each server on one core'};"
        f" medians of {rounds} x {load.seconds} s.\n{results.machine}."
    )


def throughput(results: Results) -> str:
    rows = [
        (WORKLOADS[workload].title, server, *_cells(figure))
        for workload, figures in results.figures.items()
        for server, figure in figures.items()
    ]
    heading = ("Workload", "Server", "Requests/s", "Spread", "p50 ms", "p99 ms", "CPU µs", "Bytes")
    memory = [(server, f"{size / 1e6:.0f}") for server, size in results.idle_bytes.items()]
    warnings = [
        f"wrk was near its own limit on {server}'s {WORKLOADS[workload].title}: that figure may be low."
        for workload, figures in results.figures.items()
        for server, figure in figures.items()
        if figure.median.wrk_busy > WRK_TOO_BUSY
    ]
    tables = [_table(heading, rows, names=2), _table(("Server", "Idle MB"), memory, names=1)]
    return "\n\n".join([method(results), *tables, *warnings])


def _cells(figure: Figure) -> tuple[str, ...]:
    median, rates = figure.median, [timing.requests_a_second for timing in figure.rounds]
    return (
        f"{median.requests_a_second:,.0f}",
        f"{(max(rates) - min(rates)) / median.requests_a_second:.0%}",
        f"{median.p50_ms:.1f}",
        f"{median.p99_ms:.1f}",
        f"{median.server_cpu_us:,.0f}",
        f"{median.response_bytes:,.0f}",
    )


def verdicts(judged: Iterable[Verdict]) -> str:
    words = {True: "yes", False: "NO", None: ""}
    rows = [(each.subject, f"{each.value:,.2f}{each.unit}", each.goal, words[each.met]) for each in judged]
    return _table(("Measure", "Figure", "Goal", "Met"), rows, names=1)


def timings(timed: Iterable[Timing]) -> str:
    rows = [
        (
            each.subject,
            *(f"{ms:,.2f}" for ms in (each.p50_ms, each.p99_ms, each.slowest_ms, each.cpu_ms)),
            str(each.runs),
        )
        for each in timed
    ]
    return _table(("Interface", "p50 ms", "p99 ms", "Slowest", "CPU ms", "Runs"), rows, names=1)


def _table(heading: Sequence[str], rows: Sequence[Sequence[str]], names: int) -> str:
    """The first `names` columns are set to the left, and the others, which are figures, to the right."""
    widths = [max(map(len, column)) for column in zip(heading, *rows, strict=True)]
    rule = ["-" * width if n < names else "-" * (width - 1) + ":" for n, width in enumerate(widths)]

    def line(cells: Sequence[str]) -> str:
        padded = (
            cell.ljust(widths[n]) if n < names else cell.rjust(widths[n]) for n, cell in enumerate(cells)
        )
        return f"| {' | '.join(padded)} |"

    return "\n".join(map(line, (heading, rule, *rows)))
