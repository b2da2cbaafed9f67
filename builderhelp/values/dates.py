"""Dates and times as people and exports write them."""

import re
from datetime import UTC, date, datetime, time, timedelta
from functools import lru_cache
from typing import Literal

from dateutil.parser import parserinfo
from msgspec import Struct

DateOrder = Literal["day-first", "month-first"]

_NAMES = parserinfo()
_THIS_YEAR = datetime.now(UTC).year
_YEARS = range(1600, 10000)
_WITH_CLOCK = re.compile(
    r"(.{6,40}?),?[T ] ?(\d{1,2}):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?(?:([AP])\.?M\.?)?"
    r" ?(Z|UTC|GMT|[-+]\d\d(?::?\d\d)?)?",
    re.IGNORECASE | re.ASCII,
)
_YEAR_FIRST = re.compile(r"(\d{4})([-/.])(\d{1,2})\2(\d{1,2})", re.ASCII)
_YEAR_LAST = re.compile(r"(\d{1,2})([-/.]) ?(\d{1,2})\2 ?(\d{4}|\d\d)", re.ASCII)
_MONTH_NAMED = re.compile(
    r"(?:[a-z]{3,9}, )?(?:(?P<day>\d{1,2})(?:st|nd|rd|th|\.)?[-/ ]?(?P<month>[a-z]{3,9})\.?"
    r"|(?P<month_first>[a-z]{3,9})\.?[-/ ](?P<day_second>\d{1,2})(?:st|nd|rd|th)?(?=\W))"
    r",?[-/ ]?(?P<year>\d{4}|\d\d)",
    re.IGNORECASE | re.ASCII,
)
_COUNT = re.compile(r"-?[1-9]\d{4,12}(?:\.\d+)?", re.ASCII)
_PACKED = re.compile(r"(\d\d)()(\d\d)(\d\d)", re.ASCII)  # with the groups of `_YEAR_LAST`
USUAL_YEARS_AHEAD = 20
_SERIAL_DAYS = range(10_000, 80_000)  # 1927 to 2119, as a spreadsheet counts
_SERIAL_ZERO = datetime(1899, 12, 30, tzinfo=UTC)
_UNIX_ZERO = datetime(1970, 1, 1, tzinfo=UTC)
_ARCGIS_MIDNIGHT = re.compile(r"\d{4}/\d\d/\d\d (?:0[4-9]|10):00:00\+00")


class Moment(Struct, frozen=True, gc=False):
    """A cell's readings as ISO 8601 dates, and the time of day that follows either."""

    day_first: str | None
    month_first: str | None
    clock: str = ""
    midnight: bool = False  # the clock is likely only an export's way to write a date
    year_first_too: bool = False  # 240315 may also be 15 March 2024

    @property
    def is_ambiguous(self) -> bool:
        return self.year_first_too or len({self.day_first, self.month_first} - {None}) > 1

    def read(self, order: DateOrder, keep_midnight: bool) -> str | None:
        day = self.day_first if order == "day-first" else self.month_first
        return day if day is None or (self.midnight and not keep_midnight) else day + self.clock


def moment_of(cell: str, expected: bool, years_ahead: int = USUAL_YEARS_AHEAD) -> Moment | None:
    """Only where a date is `expected` are `45322`, `20240131`, `013124` and `1-2-24` taken for one.

    A two-digit year is the latest that is at most `years_ahead`.
    """
    latest = _THIS_YEAR + years_ahead
    if ":" not in cell:
        return _day(cell, expected, latest)
    match = _WITH_CLOCK.fullmatch(cell)
    day = match and _day(match[1], expected, latest)
    clock = match and day and _clock(*match.groups("")[1:])
    if not day or not clock:
        return None
    # ArcGIS writes a date as the UTC time of local midnight, which in the Americas is that morning.
    midnight = clock[1:9] == "00:00:00" or _ARCGIS_MIDNIGHT.fullmatch(cell) is not None
    return Moment(day.day_first, day.month_first, clock, midnight, day.year_first_too)


@lru_cache(maxsize=1 << 15)
def _day(text: str, expected: bool, latest: int) -> Moment | None:
    year_first = None
    if match := _YEAR_FIRST.fullmatch(text):
        day_first = month_first = _iso(match[1], int(match[3]), match[4])
    elif (match := _YEAR_LAST.fullmatch(text) or _PACKED.fullmatch(text)) and (
        expected or match[2] == "/" or len(match[4]) == 4
    ):
        day_first = _iso(match[4], int(match[3]), match[1], latest)
        month_first = _iso(match[4], int(match[1]), match[3], latest)
        year_first = not match[2] and _iso(match[1], int(match[3]), match[4], latest)
    elif match := _MONTH_NAMED.fullmatch(text):
        month = _NAMES.month(match["month"] or match["month_first"])
        day_first = month_first = _iso(match["year"], month or 0, match["day"] or match["day_second"], latest)
    else:
        return _counted(text) if expected and _COUNT.fullmatch(text) else None
    return (
        Moment(day_first, month_first, year_first_too=bool(year_first)) if day_first or month_first else None
    )


def _iso(year: str, month: int, day: str, latest: int = _THIS_YEAR) -> str | None:
    full_year = latest - (latest - int(year)) % 100 if len(year) == 2 else int(year)
    try:
        return date(full_year, month, int(day)).isoformat() if full_year in _YEARS else None
    except ValueError:
        return None


def _counted(text: str) -> Moment | None:
    """A spreadsheet's count of days, `YYYYMMDD`, or the count of milliseconds that ArcGIS gives in JSON."""
    count = float(text)
    if int(count) in _SERIAL_DAYS:
        instant, zone = _SERIAL_ZERO + timedelta(seconds=round(count * 86400)), ""
    elif abs(count) > 1e10:
        instant, zone = _UNIX_ZERO + timedelta(milliseconds=count), "Z"
    else:
        day = _iso(text[:4], int(text[4:6]), text[6:]) if len(text) == 8 and text.isdigit() else None
        return Moment(day, day) if day else None
    hours = (0, *range(4, 11)) if zone else (0,)
    midnight = instant.hour in hours and not instant.minute and not instant.second
    day = instant.date().isoformat()
    return Moment(day, day, f"T{instant:%H:%M:%S}{zone}" if zone or not midnight else "", midnight)


def _clock(hour: str, minute: str, second: str, fraction: str, half: str, zone: str) -> str | None:
    hours = int(hour) % 12 + 12 * (half in "Pp") if half else int(hour)
    try:
        clock = time(hours, int(minute), int(second or 0), int(fraction[:6].ljust(6, "0"))).isoformat()
    except ValueError:
        return None
    if zone:
        offset = zone[1:].replace(":", "").ljust(4, "0")
        zone = "Z" if zone.isalpha() or offset == "0000" else f"{zone[0]}{offset[:2]}:{offset[2:]}"
    return f"T{clock}{zone}"


_ISO_DAY = re.compile(r"\d{4}-\d\d-\d\d")


def order_of_date(value: object) -> str:
    """For a date field's value. One that is no date counts as the oldest."""
    return value if isinstance(value, str) and _ISO_DAY.match(value) else ""
