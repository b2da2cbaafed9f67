import pytest

from benchmarks.interfaces import tour
from benchmarks.interfaces.timing import Plan, summary


def test_one_stall_in_a_hundred_shows_as_the_slowest_and_not_as_the_p99():
    timing = summary("a call", [2.0, *[0.001] * 90, *[0.005] * 9], cpu_seconds=0.05)

    assert (timing.p50_ms, timing.p99_ms, timing.slowest_ms) == (1, 5, 2000)
    assert (timing.cpu_ms, timing.runs) == (0.5, 100)


@pytest.mark.slow
def test_each_tool_is_timed_for_staff_and_for_a_homeowner():
    plan = Plan(parcels=200, large_import_rows=100, seconds=0, real_data=None, core=None)

    # Measuring raises if a call is refused, or if its answer lacks the invented rows.
    subjects = {timing.subject for timing in tour.measure(["tools"], plan, {})}

    assert {"get_customer_packet, staff", "get_customer_packet, homeowner"} <= subjects
