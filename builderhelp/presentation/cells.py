"""A column's heading and format, and each of its values in words."""

import re
from collections.abc import Mapping, Sequence
from datetime import date, datetime, tzinfo
from decimal import Decimal
from string import ascii_uppercase
from typing import Any

from msgspec import Struct

from builderhelp.access.fields import PRICE, Field
from builderhelp.api.display import Format
from builderhelp.values.columns import TableColumn
from builderhelp.values.headings import hint_of, is_amount, is_measure, says_money
from builderhelp.values.terms import IN_FORCE
from builderhelp.values.wording import written_day

_SIGNS = {"EUR": "€", "GBP": "£", "JPY": "¥", "INR": "₹"} | dict.fromkeys(
    ("USD", "CAD", "AUD", "NZD", "MXN"), "$"
)
_CAPITALS = {"id", "hoa", "hvac", "apr", "apn", "pin", "sku", "zip", "po", "co", "url", "fema"}
_ISO_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d\S*)?")
SAYS_PERCENT = re.compile(r"(?:^|_)(?:percent(?:age)?|pct)(?:_|$)")
_SAYS_RATE = re.compile(r"(?:^|_)(?:(?<!tax_)rate|interest|apr|retainage)$")
_COUNTS = re.compile(r"(?:^|_)(?:points|term|day|month|rooms|number|no)$")
_HIGHEST_RATE = 0.25  # above it, a "rate" is likelier so much per hundred, or per hour
_UNBROKEN = 16  # characters: a code or a phone number stays on one line
_PROSE, _PROSE_EMS = 28, 7.5  # longer text needs more room than its longest word
_EMS = (
    dict.fromkeys(ascii_uppercase, 0.74)
    | dict.fromkeys("mwMW@%#&<>=+~", 1)
    | dict.fromkeys(" ,.:-fijlrtIJ", 0.38)
)
MARKS = ("live", "over", "late")


class Style(Struct, frozen=True):
    """What the site says of every value."""

    currency: str
    zone: tzinfo
    today: date


class Cell(Struct, frozen=True):
    text: str
    look: str = ""  # a class of home.css

    @property
    def is_prose(self) -> bool:
        return len(self.text) > _PROSE

    @property
    def is_wide(self) -> bool:
        """Whether it takes a whole line of a stacked row."""
        return self.is_prose or self.look == "long" or (self.look == "figure" and len(self.text) > 11)

    @property
    def ems(self) -> float:
        """The least width of its column, in a wide typeface."""
        if self.look == "long":
            return _PROSE_EMS
        unbroken = [self.text] if self.look else self.text.split()
        return max([_PROSE_EMS * self.is_prose, *map(_ems, unbroken)]) + (self.look in MARKS)


def _ems(word: str) -> float:
    return sum(_EMS.get(letter, 0.64 if letter.isascii() else 1) for letter in word)


class Column(Struct, frozen=True):
    name: str
    heading: str
    format: Format | None
    has_cents: bool = False

    def cell(self, value: Any, style: Style) -> Cell:
        if value is None:
            return Cell("")
        if isinstance(value, bool):
            if self.name == IN_FORCE:
                return Cell("In force", "live") if value else Cell("Ended", "over")
            if self.format == "flag":
                return Cell(self.heading, "late") if value else Cell("")
            return Cell("Yes" if value else "No", "whole")
        if isinstance(value, int | float | Decimal):
            return Cell(self._number(Decimal(str(value)), style.currency), "figure")
        if self.format == "date" and (moment := _moment(value, style.zone)):
            return Cell(moment, "whole")
        text = self._text(value, style)
        longest = max(map(len, text.split()), default=0)
        return Cell(text, "long" if longest > _UNBROKEN else "whole" if longest == len(text) else "")

    def _text(self, value: Any, style: Style) -> str:
        if isinstance(value, Mapping):
            return ", ".join(f"{heading_of(key)}: {self.cell(one, style).text}" for key, one in value.items())
        if isinstance(value, list):
            return "; ".join(self.cell(one, style).text for one in value)
        return str(value)

    def _number(self, value: Decimal, currency: str) -> str:
        """No digit is rounded away, but for a size in bytes."""
        match self.format:
            case "money":
                places = max(len(f"{value:f}".partition(".")[2].rstrip("0")), 2 * self.has_cents)
                digits = f"{value.copy_abs():,.{places}f}"
                sign = _SIGNS.get(currency.upper(), f"{currency}\N{NO-BREAK SPACE}" * currency.isalpha())
                return "\N{MINUS SIGN}" * (value < 0) + (sign or currency) + digits
            case "percent":
                return f"{(value * 100).normalize():,f}%"
            case "bytes":
                return f"{value / 10**6:,.1f} MB" if value >= 10**6 else f"{max(value / 1000, 1):.0f} kB"
        # A year reads wrongly with a comma.
        is_grouped = self.format == "number" or (self.format != "plain" and abs(value) >= 10_000)
        return f"{value:,f}" if is_grouped else f"{value:f}"


def heading_of(name: str) -> str:
    text = " ".join(word.upper() if word in _CAPITALS else word for word in name.split("_"))
    return text[:1].upper() + text[1:]


def column_of(field: Field, heading: str | None, stated: Format | None, values: Sequence[Any]) -> Column:
    numbers = [value for value in values if type(value) in (int, Decimal)]
    chosen = stated or _likely_format(field, numbers, values)
    has_cents = chosen == "money" and any(number != int(number) for number in numbers)
    return Column(field.name, heading or heading_of(field.name), chosen, has_cents)


def _likely_format(field: Field, numbers: Sequence[int | Decimal], values: Sequence[Any]) -> Format | None:
    name = field.name
    if field.kind == "date":
        return "date"
    # A workbook holds 6.5% as 0.065, and tells its reader nothing of the sign.
    highest = 1 if SAYS_PERCENT.search(name) else _HIGHEST_RATE if _SAYS_RATE.search(name) else 0.0
    sizes = [abs(float(one)) for one in numbers]
    if any(0 < size < 1 for size in sizes) and max(sizes) <= highest:
        return "percent"
    if highest:
        return None
    if numbers and _is_money(field):
        return "money"
    if hint_of(name, name) == "identifier":
        return "plain"
    return "date" if any(isinstance(one, str) and _ISO_MOMENT.fullmatch(one) for one in values) else None


def _is_money(field: Field) -> bool:
    """A loan's term may be labelled a price, and `Total rooms` is headed like one."""
    column = TableColumn(field.name, field.name)
    rest = field.name.removeprefix("total_")
    if is_amount(field.name) or "_per_" in field.name:
        return field.label == PRICE or says_money(column)
    if is_measure(column) or _COUNTS.search(field.name):
        return False
    return field.label == PRICE or says_money(TableColumn(rest, rest))


def _moment(value: object, zone: tzinfo) -> str | None:
    """None for an odd cell, which is shown as it is."""
    if not (isinstance(value, str) and _ISO_MOMENT.fullmatch(value)):
        return None
    try:
        moment = datetime.fromisoformat(value)
        moment = moment.astimezone(zone) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return None
    return written_day(moment) + (f", {moment:%H:%M}" if ":" in value else "")
