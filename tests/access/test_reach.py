from datetime import date

import pytest

from builderhelp.access.reach import Link, limited_reach
from builderhelp.access.roles import Identity

BOYD = Identity(
    subject="ben", client_id="test", role="homeowner", expires_at=0, customers=frozenset({"boyd"})
)


def reach_of(*spans):
    """Boyd's span on one parcel and Ames's, in years, as seen in 2030."""
    links = [
        Link(customer, "test:1", *(year and date(year, 1, 1) for year in span))
        for customer, span in zip(("boyd", "ames"), spans, strict=True)
    ]
    return limited_reach(BOYD, [], links, date(2030, 1, 1))


@pytest.mark.parametrize(
    ("boyd", "ames", "inherits"),
    [
        ((2024, None), (2019, 2024), True),
        ((None, None), (2019, 2024), True),
        ((2024, None), (2019, None), True),  # nobody ended the seller's link
        ((2024, None), (None, 2024), True),
        ((2024, None), (None, None), False),
        ((2025, 2031), (None, None), False),  # the buyer's link has no dates
        ((None, None), (None, None), False),
        ((2024, None), (2024, None), False),
        ((2024, None), (2026, None), False),
        ((2024, None), (2026, 2027), False),  # a later sale that fell through
        ((2024, None), (2031, None), False),
        ((2024, 2030), (2019, 2024), False),
    ],
)
def test_only_a_current_owner_inherits_and_only_from_those_who_came_first(boyd, ames, inherits):
    assert ("ames" in reach_of(boyd, ames).standing("test:1").predecessors) == inherits


def test_a_link_holds_from_its_first_day_and_not_on_its_last():
    assert reach_of((2030, None), ()).standing("test:1").current
    assert not reach_of((2020, 2030), ()).standing("test:1").current
    assert reach_of((2031, None), ()).standing("test:1") is None
