"""Numbers and money as people write them."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import Literal

from msgspec import Struct

DecimalMark = Literal["point", "comma"]
Number = int | float | Decimal

_MAX_DIGITS = 15  # a float holds this many exactly; a longer run of bare digits is an id
_CURRENCY = r"(?:US|CA?|AU?|NZ|R)?\$|[€£¥₹]|USD|CAD|EUR|GBP|AUD|NZD|MXN|CHF"
_AMOUNT = re.compile(
    rf"""(?P<before>[-+(]?\ ?(?:{_CURRENCY})?\ ?[-+(]?\ ?)
    (?P<digits>[.,]?[0-9](?:[0-9.,'\ ]{{0,60}}[0-9])?)(?:[.,]-)?
    (?:[eE](?P<exponent>[-+][0-9]{{1,2}}))?
    (?P<after>\ ?(?:%|{_CURRENCY})?\ ?[-)]?\ ?(?:{_CURRENCY})?)""",
    re.VERBOSE,
)
_NIL = re.compile(rf"({_CURRENCY}) ?-|- ?({_CURRENCY})")  # the accounting format's zero
_SPELLINGS: dict[DecimalMark, re.Pattern[str]] = {
    "point": re.compile(r"(\d*|[1-9]\d{0,2}([,' ])\d{3}(?:\2\d{3})*)(?:\.(\d+))?"),
    "comma": re.compile(r"(\d*|[1-9]\d{0,2}([.' ])\d{3}(?:\2\d{3})*)(?:,(\d+))?"),
}
_TYPOGRAPHY = str.maketrans("\u2212\u2013\u2019", "--'")


class NumberForm(Struct, frozen=True):
    """How a number is written. It depends only on which of its digits are zeros."""

    marks: tuple[DecimalMark, ...]  # those under which it can be read
    ambiguous: bool = False  # they give different values, as for 1.234
    money: bool = False
    dollars: bool = False
    percent: bool = False
    padded: bool = False  # with leading zeros
    bare: bool = False  # digits and nothing else
    grouped: bool = False  # with both a thousands mark and a decimal mark, which no slip or list has
    spaced: bool = False  # digits split by a space and nothing else, as a code may be


class _Parts(Struct, frozen=True):
    digits: str
    exponent: int
    negative: bool
    signs: str


def _split(cell: str) -> _Parts | None:
    if not cell.isascii():
        cell = unicodedata.normalize("NFKC", cell).translate(_TYPOGRAPHY) if "²" not in cell else cell
    if _NIL.fullmatch(cell):
        return _Parts("0", 0, False, "$")
    match = _AMOUNT.fullmatch(cell)
    if match is None:
        return None
    signs = (match["before"] + match["after"]).replace(" ", "")
    minuses = signs.count("-") + signs.count("(")
    if signs.count("(") != signs.count(")") or minuses + signs.count("+") > 1:
        return None
    return _Parts(match["digits"], int(match["exponent"] or 0), minuses == 1, signs)


@lru_cache(maxsize=1 << 15)
def form_of(cell: str) -> NumberForm | None:
    parts = _split(cell)
    if parts is None or (parts.digits.isdigit() and len(parts.digits) > _MAX_DIGITS):
        return None
    marks = tuple(mark for mark, spelling in _SPELLINGS.items() if spelling.fullmatch(parts.digits))
    if not marks:
        return None
    return NumberForm(
        marks,
        ambiguous=len(marks) == 2 and ("." in parts.digits or "," in parts.digits),
        money=bool(parts.signs.strip("+-()%")),
        dollars=parts.signs.strip("+-()") in ("$", "US$") and cell[-1] != "$",
        percent="%" in parts.signs,
        padded=parts.digits[0] == "0" and parts.digits[1:2].isdigit(),
        bare=cell.isdigit(),
        grouped=len(set(parts.digits).intersection(".,' ")) > 1,
        spaced=" " in parts.digits and "," not in parts.digits and not parts.signs.strip("+-()"),
    )


def read_number(cell: str, mark: DecimalMark) -> Number | None:
    """The exact value, in the plainest type that holds it. `25%` is 0.25, as in a spreadsheet."""
    parts = _split(cell)
    match = parts and _SPELLINGS[mark].fullmatch(parts.digits)
    if not parts or not match:
        return None
    whole = match[1].replace(match[2] or " ", "")
    fraction = (match[3] or "").rstrip("0")
    exponent = parts.exponent - 2 * ("%" in parts.signs)
    value = Decimal(f"{'-' * parts.negative}{whole or 0}.{fraction}E{exponent}")
    if value == value.to_integral_value() and value.adjusted() < _MAX_DIGITS + 3:
        return int(value)
    return float(value) if len((whole + fraction).strip("0")) <= _MAX_DIGITS else value
