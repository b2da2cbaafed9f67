from xml.etree import ElementTree

from benchmarks import OURS, chart, goals, report, wrk
from benchmarks.throughput import Figure, Results
from benchmarks.work import Size


def figure(rate, p99_ms=1.0):
    timing = wrk.Timing(rate, p50_ms=0.5, p99_ms=p99_ms, server_cpu_us=50, response_bytes=900, wrk_busy=0.2)
    return Figure(timing, [timing])


RESULTS = Results(
    machine="An invented machine",
    load=wrk.Load(Size(parcels=10, customers=2), seconds=1, connections=32, core=1),
    postgres=False,
    tools=20,
    idle_bytes={OURS: 60_000_000, "Python SDK": 80_000_000},
    figures={
        "packet": {OURS: figure(6000), "Python SDK": figure(1000, p99_ms=2), "TypeScript SDK": figure(3000)},
        "older": {OURS: figure(5400)},
    },
)


def test_each_ratio_is_held_against_its_goal():
    assert {each.subject: (each.value, each.met) for each in goals.judge(RESULTS)} == {
        "owner packet, over the Python SDK": (6, True),
        "owner packet, p99 against the Python SDK's": (0.5, False),
        "owner packet, over the fastest peer (TypeScript SDK)": (2, False),
        "packet, 2025-11-25 client, over owner packet": (0.9, True),
        "idle memory, against the Python SDK's": (0.75, True),
    }


def test_the_report_has_a_row_for_each_figure():
    rows = [
        [cell.strip() for cell in line.split("|")[1:4]] for line in report.throughput(RESULTS).splitlines()
    ]
    assert ["owner packet", "TypeScript SDK", "3,000"] in rows
    assert ["packet, 2025-11-25 client", OURS, "5,400"] in rows


def test_the_charts_bars_are_in_proportion():
    _ground, *bars = ElementTree.fromstring(chart.svg(RESULTS)).findall("{*}rect")
    assert [round(6 * int(bar.get("width")) / chart.LONGEST_BAR) for bar in bars] == [6, 3, 1]
