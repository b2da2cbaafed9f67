"""A back end's values as an import would have read them: ids as text, amounts as numbers, ISO dates."""

import math
from collections.abc import Callable
from datetime import UTC, date, datetime, time, tzinfo
from decimal import Decimal
from functools import partial

from msgspec import Struct

from builderhelp.api.drivers import Column, Kind
from builderhelp.engine.block_format import encode
from builderhelp.sources.live.shape import id_text
from builderhelp.values.columns import hint_of
from builderhelp.values.dates import DateOrder, moment_of
from builderhelp.values.numbers import DecimalMark, form_of, read_number

Cell = Callable[[object], object]  # None stands for an empty cell

_TRUTH = {
    "true": True,
    "yes": True,
    "y": True,
    "1": True,
    "false": False,
    "no": False,
    "n": False,
    "0": False,
}


class Conventions(Struct, frozen=True, kw_only=True):
    dates: DateOrder | None = None
    decimal: DecimalMark = "point"
    # Where an unlabelled number is withheld, one that arrives as text must not slip through as text.
    numbers_are_withheld: bool = True


def is_amount(field: str) -> bool:
    """Whether the name alone settles it: `unit_cost` does, and `cost_code` or `fee_type` does not."""
    last_word = field.rpartition("_")[2]
    return hint_of(field, field) == hint_of(last_word, last_word) == "money"


def kind_of(field: str, column: Column) -> Kind:
    """What a column that the source's file does not type is read as."""
    hint = hint_of(column.name, field)
    if column.kind in ("date", "boolean"):
        return column.kind
    if hint == "identifier":
        return "text"
    return "number" if column.kind == "number" or is_amount(field) else "unknown"


def cell_reader(
    field: str, column: Column, declared: Kind | None, conventions: Conventions, zone: tzinfo
) -> Cell:
    kind = declared or kind_of(field, column)
    if kind == "number":
        # A true number that came as text has a point, however the text columns beside it are written.
        read: Cell = partial(_number, "point" if column.kind == "number" else conventions.decimal)
    elif kind == "date":
        read = partial(_date, conventions.dates)
    elif kind == "boolean":
        read = _boolean
    elif kind == "text":
        read = _text if declared else partial(_identifier, conventions.decimal)
    else:
        read = partial(_guessed, conventions, hint_of(column.name, field))

    def cell(value: object) -> object:
        plain = _plain(value, zone)
        return None if plain is None else read(plain)

    return cell


def _plain(value: object, zone: tzinfo) -> object:
    """Text, a finite number, a boolean, a list, a dictionary or None."""
    if isinstance(value, str):
        return value.strip() or None
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            return None
        return int(value) if value == int(value) and abs(int(value)) < 10**18 else value
    if isinstance(value, datetime):
        local = (
            value
            if value.tzinfo is None or zone.utcoffset(None) == UTC.utcoffset(None)
            else value.astimezone(zone)
        )
        return (
            local.date().isoformat() if local.time() == time() else local.isoformat().replace("+00:00", "Z")
        )
    if isinstance(value, date | time):
        return value.isoformat()
    if value is None or isinstance(value, bytes | bytearray | memoryview):
        return None
    if isinstance(value, list | dict):
        return value or None
    return value if isinstance(value, int) else str(value)


def _text(value: object) -> str:
    return encode(value).decode() if isinstance(value, list | dict | bool) else id_text(value)


def _identifier(mark: DecimalMark, value: object) -> object:
    """A name such as `lot` or `model` suggests an id, but what is written as money is money."""
    if isinstance(value, str):
        form = form_of(value)
        return _number(mark, value) if form and form.money else value
    return _text(value) if isinstance(value, int) and not isinstance(value, bool) else value


def _number(mark: DecimalMark, value: object) -> object:
    if isinstance(value, str):
        number = read_number(value, mark)
        return value if number is None else number
    return _text(value) if isinstance(value, list | dict | bool) else value


def _boolean(value: object) -> object:
    return _TRUTH.get(_text(value).lower(), _text(value))


def _date(order: DateOrder | None, value: object, expected: bool = True) -> str:
    """A date that could be read either way stays as written, unless the source's file says which."""
    text = _text(value)
    moment = moment_of(text, expected)
    if moment is None:
        return text
    if order is None and moment.day_first and moment.month_first not in (None, moment.day_first):
        return text
    return moment.read(order or ("month-first" if moment.month_first else "day-first"), False) or text


def _guessed(conventions: Conventions, hint: str | None, value: object) -> object:
    if not isinstance(value, str):
        return value
    form = form_of(value)
    if form is None:
        return _date(conventions.dates, value, expected=hint == "date")
    if form.money or (not form.padded and (conventions.numbers_are_withheld or hint == "money")):
        number = _number(conventions.decimal, value)
        return _number(form.marks[0], value) if number is value else number
    return value
