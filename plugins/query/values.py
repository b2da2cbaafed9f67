"""Values: how a field, a constant or a sum of them is read from a row, as a number, a date or a text."""

import operator
import re
from calendar import monthrange
from collections.abc import Callable
from datetime import date, timedelta
from decimal import Decimal, localcontext
from functools import lru_cache, partial
from typing import Any

from msgspec import Struct

from builderhelp import Row, ToolError, day_of, folded, number_of, truth_of

from .grammar import CODE, Node
from .tables import Table, Tables

Getter = Callable[[Row], Any]

_SIGNIFICANT = 6
_PLACES = Decimal("0.000001")
_FORMS = {
    "number": "a number: write it as 1200.50",
    "date": "a date: write it as '2026-03-01', or today - 30. For a whole month, use month(f) = '2026-03'",
    "date or number": "a date or a number",
    "boolean": "true or false",
    "month": "a month: write it as '2026-03', or month(today)",
    "quarter": "a quarter: write it as '2026-Q1', or quarter(today)",
}
_PERIODS = {"month": re.compile(r"\d{4}-\d\d"), "quarter": re.compile(r"\d{4}-q[1-4]")}
_OF_DAYS: dict[str, tuple[str, Callable[[date], Any]]] = {
    "date": ("date", date.isoformat),
    "month": ("month", lambda day: day.isoformat()[:7]),
    "quarter": ("quarter", lambda day: f"{day.year:04}-Q{(day.month + 2) // 3}"),
    "year": ("number", lambda day: day.year),
}
_OF_TEXT: dict[str, Callable[[str], str]] = {"lower": str.lower, "upper": str.upper, "trim": str.strip}
TOTALS = ("count", "sum", "avg", "min", "max")


class Several(tuple[Any, ...]):
    """The values of another section's rows, where one parcel has rows that differ."""

    __slots__ = ()


def alike(cell: Any) -> Any:
    """What is equal for cells that belong in one group."""
    if isinstance(cell, Several):
        return frozenset(map(alike, cell))
    return folded(cell) if isinstance(cell, str) else (cell, type(cell) is bool)


class Value(Struct):
    kind: str  # a field's kind, or "month", "quarter" or "interval"
    get: Getter  # gives what a cell would hold, or None
    name: str
    is_constant: bool = False
    field: tuple[Table, str] | None = None  # if it is just that
    holder: Getter | None = None  # the row that has the field, if not the one at hand
    key: str | None = None  # where the row at hand has it, as it stands

    def of_each(self, rows: list[Row]) -> list[Any]:
        key = self.key
        return list(map(self.get, rows)) if key is None else [row.get(key) for row in rows]


def constant(kind: str, value: Any, name: str) -> Value:
    return Value(kind, lambda _: value, name, True)


def wrong_kind(value: Value, kind: str, needed_by: str) -> ToolError:
    return ToolError(f"{value.name[:100]} cannot be used with {needed_by[:100]}, which needs {_FORMS[kind]}.")


def _period(kind: str) -> Callable[[Any], str | None]:
    return lambda cell: folded(cell) if _PERIODS[kind].fullmatch(folded(cell)) else None


def order_of(cell: Any) -> tuple[Any, ...]:
    """Numbers come before texts, and lot 2 before lot 14. Code 007 stands beside 7, but is another."""
    if (number := number_of(cell)) is None:
        return 1, folded(cell)
    return (0, number, cell) if isinstance(cell, str) and CODE.match(cell) else (0, number)


def by_day(value: Value) -> Value:
    """Less its time of day."""
    if value.kind != "date":
        return value
    get, day = value.get, lru_cache(2048)(lambda cell: cell[:10] if day_of(cell) else cell)
    return Value("date", lambda row: day(get(row)), value.name)


_READERS: dict[str, Callable[[Any], Any]] = {
    "number": number_of,
    "date": day_of,
    "boolean": truth_of,
    "text": folded,
    "unknown": order_of,
    "date or number": lambda cell: day_of(cell) or number_of(cell),
    "month": _period("month"),
    "quarter": _period("quarter"),
}


def read_as(tables: Tables, value: Value, kind: str, needed_by: str, *, counts_odd: bool = True) -> Getter:
    """Gives None for a missing cell and for an odd one, such as "TBD" among numbers, which it counts."""
    get, read = value.get, _READERS[kind]
    if value.is_constant:
        if value.kind == "interval" or (fixed := None if get({}) is None else read(get({}))) is None:
            raise wrong_kind(value, kind if kind in _FORMS else "number", needed_by)
        return lambda _: fixed
    if kind not in (value.kind, "text", "unknown") and value.kind not in ("text", "unknown"):
        raise wrong_kind(value, kind, needed_by)

    def odd(row: Row) -> None:
        # Marked in its row, so that a cell which is used twice counts once.
        row, mark = value.holder(row) if value.holder else row, f"odd {value.name}"
        if counts_odd and mark not in row:
            row[mark] = True
            tables.odd_cells[value.name] += 1

    if value.kind == "number" and kind == "number":  # what an import left as text is not guessed at here

        def number(row: Row) -> Any:
            cell = get(row)
            return cell if type(cell) is int or type(cell) is Decimal or cell is None else odd(row)

        return number

    read = lru_cache(maxsize=2048, typed=True)(read)

    def typed(row: Row) -> Any:
        if (cell := get(row)) is None:
            return None
        return odd(row) if (result := read(cell)) is None else result

    return typed


def quotient(top: Any, bottom: Any) -> Decimal | None:
    if not bottom:
        return None
    return Decimal(f"{(Decimal(top) / bottom).quantize(_PLACES).normalize():f}")


def _ratio(top: Any, bottom: Any) -> Decimal | None:
    """A share is often multiplied by 100 next, so a small one keeps more places."""
    if not bottom or not top or abs(top) >= abs(bottom):
        return quotient(top, bottom)
    with localcontext(prec=_SIGNIFICANT):
        return Decimal(f"{(Decimal(top) / bottom).normalize():f}")


def _moved(day: date, count: Any, unit: str) -> str | None:
    try:
        if unit in ("day", "week"):
            return (day + timedelta(**{f"{unit}s": int(count)})).isoformat()
        year, month = divmod(day.year * 12 + day.month - 1 + count * (12 if unit == "year" else 1), 12)
        return date(year, month + 1, min(day.day, monthrange(year, month + 1)[1])).isoformat()
    except (ValueError, OverflowError):
        return None


def _is_date(value: Value) -> bool:
    return value.kind == "date" or (value.is_constant and day_of(value.get({})) is not None)


def _untyped(sign: str, one: Any, other: Any) -> Any:
    """A sum or difference of cells that may each be a date or a number."""
    if isinstance(other, date):
        return (one - other).days if sign == "-" and isinstance(one, date) else None
    other = other if sign == "+" else -other
    return _moved(one, other, "day") if isinstance(one, date) else one + other


def arithmetic(tables: Tables, node: Node, left: Value, right: Value) -> Value:
    sign, name = node.word, node.text
    work: Callable[[Any, Any], Any]
    forward = 1 if sign == "+" else -1
    if sign in "+-" and right.kind == "interval":
        count, unit = right.get({})
        right = constant("number", count, right.name)
        kind, takes, work = "date", ("date", "number"), lambda day, n: _moved(day, n * forward, unit)
    elif sign == "-" and _is_date(right):
        kind, takes, work = "number", ("date", "date"), lambda last, first: (last - first).days
    elif sign in "+-" and "unknown" in (left.kind, right.kind):
        first_kind, second_kind = (
            one.kind if one.kind in ("date", "number") else "date or number" for one in (left, right)
        )
        kind, takes, work = "unknown", (first_kind, second_kind), partial(_untyped, sign)
    elif sign in "+-" and _is_date(left):
        kind, takes, work = "date", ("date", "number"), lambda day, n: _moved(day, n * forward, "day")
    else:
        kind, takes = "number", ("number", "number")
        work = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": _ratio}[sign]
    first, second = read_as(tables, left, takes[0], name), read_as(tables, right, takes[1], name)

    def get(row: Row) -> Any:
        one, other = first(row), second(row)
        return None if one is None or other is None else work(one, other)

    return constant(kind, get({}), name) if left.is_constant and right.is_constant else Value(kind, get, name)


def call(tables: Tables, node: Node, parts: list[Value]) -> Value:
    function, name = node.word, node.text
    if function == "coalesce" and parts:
        getters = [part.get for part in parts]
        return Value(
            parts[0].kind,
            lambda row: next((one for get in getters if (one := get(row)) is not None), None),
            name,
        )
    work: Callable[[Any], Any]
    if function in _OF_DAYS and len(parts) == 1:
        (kind, work), read = _OF_DAYS[function], read_as(tables, parts[0], "date", name)
        work = lru_cache(maxsize=2048)(work)
    elif function in _OF_TEXT and len(parts) == 1:
        kind, work, read = "text", lambda cell: _OF_TEXT[function](str(cell)), parts[0].get
    elif function == "round" and parts and all(one.is_constant for one in parts[1:]) and len(parts) < 3:
        places = min(max(int(read_as(tables, parts[1], "number", name)({})), 0), 6) if parts[1:] else 0
        step, read = Decimal(1).scaleb(-places), read_as(tables, parts[0], "number", name)
        kind, work = "number", lambda number: Decimal(number).quantize(step, "ROUND_HALF_UP")
    else:
        functions = ", ".join(f"{one}(f)" for one in (*_OF_DAYS, *TOTALS, "round"))
        raise ToolError(f"{name[:100]} is not understood. There are: {functions} and coalesce(f, 0).")

    def get(row: Row) -> Any:
        return None if (one := read(row)) is None else work(one)

    if parts[0].is_constant:
        return constant(kind, get({}), name)
    return Value(kind, get, name, field=parts[0].field if function in _OF_TEXT else None)
