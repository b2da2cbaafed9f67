"""The invented county's records of a home, in the columns of each section's template."""

from collections.abc import Iterator
from datetime import date, timedelta

from builderhelp.demo.homes import RESOLD, RESOLD_DAYS_AGO, UNDER_WAY, Home

Rows = Iterator[tuple[object, ...]]

_SQUARE_FEET = {"Alder": 1840, "Birch": 2260, "Cedar": 2710, "Custom": 3150}
_PERMITS = (
    ("Building", "New single-family dwelling", "Final inspection"),
    ("Electrical", "200 A service and wiring", "Final inspection"),
    ("Plumbing", "Water, waste and gas lines", "Finishes"),
)
_INSPECTIONS = (
    ("Building", "Foundation", "Foundation"),
    ("Building", "Framing", "Framing"),
    ("Electrical", "Electrical rough-in", "Rough-ins"),
    ("Plumbing", "Plumbing final", "Finishes"),
    ("Building", "Final", "Final inspection"),
)


def _permit_number(home: Home, kind: str) -> str:
    return f"{kind[0]}-{home.job}"


def acres(home: Home) -> float:
    return (22 + home.job % 17) / 100


def parcel_roll(home: Home, today: date) -> Rows:
    built, size = home.done(today, "Final inspection"), _SQUARE_FEET[home.plan]
    legal = f"Lot {home.lot}, {home.community}, plat book 88, page 17"
    value = 85_000 + (size * 190 if built else 0)
    yield (
        home.address.upper(),
        legal,
        acres(home),
        built and built.year,
        built and size,
        value,
        today.replace(month=1, day=1),
    )


def sales(home: Home, today: date) -> Rows:
    """The deeds of the home that was resold state no price."""
    if closed := home.done(today, "Closing"):
        price = 95_000 + _SQUARE_FEET[home.plan] * 200 - home.age * 40
        yield closed, "Warranty deed", f"D-{home.job}-1", None if home is RESOLD else price
    if home is RESOLD:
        yield today - timedelta(days=RESOLD_DAYS_AGO), "Warranty deed", f"D-{home.job}-2", None


def zoning(home: Home, today: date) -> Rows:
    overlay = "Historic district" if home.community == "Old Town" else None
    yield "R-1", "One detached dwelling", overlay, 25, 10, 25


def permits(home: Home, today: date) -> Rows:
    for later, (kind, work, closed_by) in enumerate(_PERMITS):
        closed = home.done(today, closed_by)
        issued = home.day(today, "Permits", later)
        yield _permit_number(home, kind), kind, work, "Closed" if closed else "Open", issued, closed
    if passed := home.done(today, "Final inspection"):
        yield f"CO-{home.job}", "Certificate of occupancy", "Approved for occupancy", "Closed", passed, passed


def inspections(home: Home, today: date) -> Rows:
    for kind, inspection, milestone in _INSPECTIONS:
        if day := home.done(today, milestone):
            if home.is_one_in(2) and kind == "Building":  # the county's two inspectors write it differently
                result = "FAIL" if home.is_one_in(4) else "Failed"
                yield _permit_number(home, kind), inspection, day - timedelta(days=4), result, "Not ready"
            yield _permit_number(home, kind), inspection, day, "Passed", None
    if home is UNDER_WAY:
        fault = "No ground-fault protection at the garage outlets"
        yield (
            _permit_number(home, "Electrical"),
            "Electrical final",
            today - timedelta(days=3),
            "Failed",
            fault,
        )


OF_EVERY_PARCEL = ("property", "sales", "zoning", "flood")
SECTIONS = {
    "property": parcel_roll,
    "sales": sales,
    "zoning": zoning,
    "permits": permits,
    "inspections": inspections,
}
