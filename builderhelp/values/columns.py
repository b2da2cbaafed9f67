"""Columns: their names, which one a typed name means, and what a heading says of the cells below it."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from decimal import Decimal
from difflib import get_close_matches
from typing import Literal

from msgspec import Struct

from builderhelp.api import SiteError, field_name

Hint = Literal["money", "date", "identifier"]


_PUNCTUATION = re.compile(r"[\W_]+")


class TableColumn(Struct, frozen=True):
    heading: str  # as the file or back end has it; empty where it has none
    field: str
    title: str = ""  # a second name, such as an ArcGIS alias


def fold(name: str) -> str:
    """What is left of a name without case, spaces and punctuation: `PERMITNO` is `Permit No.`."""
    return _PUNCTUATION.sub("", name).casefold() or name.strip()


def name_columns(headings: Sequence[str]) -> tuple[TableColumn, ...]:
    """A column without a heading is named by its position; a repeated heading is numbered."""
    names = [field_name(heading) or f"column_{index}" for index, heading in enumerate(headings, 1)]
    taken: set[str] = set()
    columns = []
    for heading, name in zip(headings, names, strict=True):
        field, number = name, 1
        while field in taken or (number > 1 and field in names):
            number += 1
            field = f"{name}_{number}"
        taken.add(field)
        columns.append(TableColumn(heading, field))
    return tuple(columns)


def columns_named(name: str, columns: Sequence[TableColumn]) -> list[TableColumn]:
    """The columns that a name means, the closest first: several, where a heading is repeated."""
    field, folded = field_name(name), fold(name)
    found = (
        [one for one in columns if field and field in (one.field, field_name(one.heading))]
        or [one for one in columns if folded in (fold(one.heading), fold(one.field))]
        or [one for one in columns if one.title and fold(one.title) == folded]
    )
    return sorted(found, key=lambda one: one.heading != name)


def require_columns(name: str, columns: Sequence[TableColumn], option: str) -> list[TableColumn]:
    """Those that an option names. A slip must not pass: it would leave a field unlabelled."""
    if found := columns_named(name, columns):
        return found
    raise SiteError(f'it has no column "{name}". {advice_on(option, close_column(name, columns), columns)}')


def close_column(name: str, columns: Sequence[TableColumn]) -> TableColumn | None:
    headed = {fold(column.heading): column for column in columns if column.heading}
    close = get_close_matches(fold(name), headed, n=1, cutoff=0.65)
    return headed[close[0]] if close else None


def advice_on(option: str, likely: TableColumn | None, columns: Sequence[TableColumn]) -> str:
    headings = [f'"{column.heading[:60]}"' for column in columns if column.heading]
    listing = f"Its columns are {', '.join(headings[:60])}{' and more' * (len(headings) > 60)}."
    return (
        f'Try {option} "{likely.heading}". {listing}'
        if likely
        else f"Give {option} one that it has. {listing}"
    )


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_MONEY = _words(
    "amount amt cost costs price prices fee fees total subtotal valuation margin markup profit budget "
    "allowance deposit balance payment retainage"
)
# Not "approved", "completed" or "installed": those head amounts too, and 45000 would become a day in 2023.
_DATE = _words("date dated datum dt issued finaled expires expiry expiration opened created modified updated")
_WORDY = _words("type method status description desc note notes name category terms comment comments")
_IDENTIFIER = _words("id zip zipcode postal postcode plz phone fax mobile serial sku apn pin fips geoid ssn")
_IDENTIFIER_AT_END = _words(
    "ids no nr num nbr number code key ref reference model lot block unit apt suite account acct parcel "
    "permit job book page tract objectid oid fid tel telephone"
)
_IDENTIFIER_SUFFIXES = ("number", "zip", "zipcode", "phone", "parcelid", "permitid", "permitno", "parcelno")


def hint_of(heading: str, field: str) -> Hint | None:
    words = [word.rstrip("0123456789") for word in field.split("_") if not word.isdigit()] or [field]
    last = words[-1]
    if last in _MONEY or (_MONEY.intersection(words) and {"per", "to"}.intersection(words)):
        return "money"  # cost per unit, cost to date
    if "per" not in words and (
        heading.endswith("#") or last in _IDENTIFIER_AT_END or last.endswith(_IDENTIFIER_SUFFIXES)
    ):
        return "identifier"
    happened = last in ("on", "at") and "".join(words[:-1]).endswith("ed")  # signed on, but not add on
    if happened or last in _DATE or last.endswith("date") or words[0] == "date":
        return "money" if _MONEY.intersection(words) and last in _DATE - {"date", "dt"} else "date"
    if _MONEY.intersection(words) and last not in _IDENTIFIER and last not in _WORDY:
        return "money"
    return "identifier" if _IDENTIFIER.intersection(words) else None


def is_amount(field: str) -> bool:
    """Whether the name alone settles it: `unit_cost` does, and `cost_code` or `fee_type` does not."""
    last_word = field.rpartition("_")[2]
    return hint_of(field, field) == hint_of(last_word, last_word) == "money"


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
