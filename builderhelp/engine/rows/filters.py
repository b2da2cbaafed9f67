"""Filters and sums. They work on rows already cut to the caller, so they reveal no more."""

from collections.abc import Collection, Iterable, Sequence
from datetime import date
from decimal import Decimal, InvalidOperation
from typing import Any

from builderhelp.access.fields import Field
from builderhelp.api import Row, RowFilter
from builderhelp.api.errors import ToolError, suggest
from builderhelp.engine.catalog.source import date_fields
from builderhelp.values.terms import day_of


def sums_of(rows: Sequence[Row], names: Iterable[str]) -> tuple[dict[str, Decimal], list[str]]:
    """Exact sums, and the fields that have none since one of their values is not a number."""
    sums, spoiled = {}, []
    for name in names:
        values = [row[name] for row in rows if name in row]
        if any(type(value) not in (int, Decimal) for value in values):
            spoiled.append(name)
        elif values:
            sums[name] = sum(values, Decimal(0))
    return sums, spoiled


def sums_by(rows: Sequence[Row], names: Collection[str], field: str) -> dict[str, dict[str, Decimal]]:
    """The sums for each value of a field. Dates are too many, so those rows go by having one."""
    groups: dict[str, tuple[str, list[Row]]] = {}
    for row in rows:
        value = row.get(field)
        name = f"no {field}" if value is None else f"with {field}" if day_of(value) else str(value)
        groups.setdefault(name.casefold(), (name, []))[1].append(row)
    return {name: sums_of(some, names)[0] for name, some in groups.values()}


def narrow(rows: list[Row], only: RowFilter, fields: Sequence[Field]) -> list[Row]:
    known = {field.name for field in fields}.union(*rows)
    for name, wanted in (only.where or {}).items():
        if name not in known:
            raise ToolError(f'No field "{name[:100]}" to filter on. {suggest(name[:100], known)}')
        rows = [row for row in rows if name in row and _equals(row[name], wanted)]
    if only.since or only.until:
        name = _date_field(only.date_field, fields)
        first, last = only.since or date.min, only.until or date.max
        rows = [row for row in rows if (day := day_of(row.get(name))) and first <= day <= last]
    return rows


def _date_field(chosen: str | None, fields: Sequence[Field]) -> str:
    dates = date_fields(fields)
    if not dates:
        raise ToolError("These rows have no date field. Call again without since and until.")
    if chosen is None and len(dates) == 1:
        return dates[0]
    if chosen not in dates:
        raise ToolError(f"Set date_field to one of: {', '.join(dates)}.")
    return chosen


def _equals(value: Any, wanted: str | float | bool) -> bool:
    if type(value) in (int, Decimal):
        try:
            return bool(value == Decimal(str(wanted)))
        except InvalidOperation:
            return False
    return str(value).strip().casefold() == str(wanted).strip().casefold()
