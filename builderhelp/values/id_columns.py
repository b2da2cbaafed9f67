"""The columns that say which parcel or customer a row is about, and their cells as one id."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal

from builderhelp.values.columns import TableColumn, fold

CountKnown = Callable[[Collection[str]], int]  # how many of these ids are the site's parcels
_PARCEL_HEADINGS = [
    re.compile(pattern)
    for pattern in (
        r"(tax)?parcel(id|no|num|number)?|apn|g?pin|parid|sbl|bbl|geocode|folio(no|number)?|printkey",
        r".*(parcel|apn|sbl|bbl|folio|taxlot|maplot|taxmap|taxkey|propertyid|geoid).*|pin\d*|pid|tmk|tms",
        r"(lot|job)(id|no|num|number)?",
    )
]
_NAMES_A_CUSTOMER = re.compile(r"(customer|client|buyer|homeowner)_?(id|no|number|code|ref)?")
ID_SAMPLE_ROWS = 50


def likely_parcel(
    columns: Sequence[TableColumn], cells: Sequence[Sequence[str]], count_known: CountKnown
) -> TableColumn | None:
    """The column with the most ids that the site knows, or else the one headed most like a parcel id."""
    headed = next((one for pattern in _PARCEL_HEADINGS for one in columns if _fits(pattern, one)), None)
    known = Counter(
        {one: count_known(set(own[:ID_SAMPLE_ROWS])) for one, own in zip(columns, cells, strict=True)}
    )
    return max(+known, key=lambda column: (known[column], column == headed), default=headed)


def plain_parcel(columns: Sequence[TableColumn]) -> TableColumn | None:
    """One whose heading leaves no doubt, as `Lot` or `Job` would."""
    return next(
        (one for one in columns if any(_fits(pattern, one) for pattern in _PARCEL_HEADINGS[:2])), None
    )


def _fits(pattern: re.Pattern[str], column: TableColumn) -> bool:
    return any(pattern.fullmatch(fold(name)) for name in (column.heading, column.title))


def likely_customer(columns: Sequence[TableColumn]) -> TableColumn | None:
    return next((column for column in columns if _NAMES_A_CUSTOMER.fullmatch(column.field)), None)


def id_text(value: object) -> str:
    """A cell holding the number 5391, or 5391.0, is the id `5391`."""
    if isinstance(value, float | Decimal):
        number = Decimal(str(value))
        if number.is_finite() and abs(number.adjusted()) < 40:
            return format(number.to_integral_value() if number == int(number) else number, "f")
    return "" if value is None else str(value).strip()


def joined_id(parts: Iterable[str]) -> str:
    """An id that spans columns."""
    return "-".join(filter(None, parts))
