from datetime import date, timedelta

import pytest

from builderhelp.admin.deprecations import older_clients, older_route
from builderhelp.store.activity.counters import ClientTotal

TODAY = date(2027, 3, 1)
CALLED = older_clients([ClientTotal("desk", "legacy", "tools/call", 3, TODAY)], {})


@pytest.mark.parametrize(
    ("clients", "sunset", "days_counted", "state"),
    [
        ([], None, 27, "too early to tell"),
        ([], None, 28, "can be closed"),
        (CALLED, None, 90, "in use"),
        (CALLED, TODAY + timedelta(days=1), 90, "in use"),
        (CALLED, TODAY, 90, "closed"),
    ],
)
def test_the_route_can_be_closed_only_after_four_quiet_weeks(clients, sunset, days_counted, state):
    assert older_route(clients, sunset, TODAY - timedelta(days=days_counted), TODAY).state == state
