"""Filters, sums and derived fields. They work on rows already cut to the caller, so they reveal no more."""

import re
from calendar import monthrange
from collections.abc import Iterable, Sequence
from datetime import date, timedelta
from decimal import Decimal, InvalidOperation
from typing import Any

from builderhelp.access.fields import Field
from builderhelp.api import Row, RowFilter
from builderhelp.api.errors import ToolError, suggest
from builderhelp.engine.catalog.source import IN_FORCE, date_fields

_TERM = re.compile(r"(\d{1,5}(?:\.\d{1,4})?)[ -]*(?:(year|yr|month|mo|day)s?\.?)?")


def _day(value: Any) -> date | None:
    try:
        return date.fromisoformat(value[:10])
    except (TypeError, ValueError):
        return None


def add_end_dates(rows: Iterable[Row], start_field: str, length_field: str, until_field: str) -> None:
    """A term ends on its anniversary. An end date that a row states itself stands."""
    unit = next((word for word in length_field.split("_") if word in ("years", "months", "days")), "")
    for row in rows:
        if until_field not in row and (start := _day(row.get(start_field))):
            term = _TERM.fullmatch(str(row.get(length_field)).lower())
            if term and (end := _after(start, Decimal(term[1]), (term[2] or unit)[:1])):
                row[until_field] = end.isoformat()


def _after(start: date, count: Decimal, unit: str) -> date | None:
    """None for a term with no unit, or of no whole number of days or months."""
    count *= 12 if unit == "y" else 1
    if not unit or count % 1:
        return None
    try:
        if unit == "d":
            return start + timedelta(days=int(count))
        year, month = divmod(start.year * 12 + start.month - 1 + int(count), 12)
        return date(year, month + 1, min(start.day, monthrange(year, month + 1)[1]))
    except (ValueError, OverflowError):
        return None


def mark_in_force(rows: Iterable[Row], until_field: str, today: date) -> None:
    for row in rows:
        if last_day := _day(row.get(until_field)):
            row[IN_FORCE.name] = today <= last_day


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


def narrow(rows: list[Row], only: RowFilter, fields: Sequence[Field]) -> list[Row]:
    known = {field.name for field in fields}.union(*rows)
    for name, wanted in (only.where or {}).items():
        if name not in known:
            raise ToolError(f'No field "{name[:100]}" to filter on. {suggest(name[:100], known)}')
        rows = [row for row in rows if name in row and _equals(row[name], wanted)]
    if only.since or only.until:
        name = _date_field(only.date_field, fields)
        first, last = only.since or date.min, only.until or date.max
        rows = [row for row in rows if (day := _day(row.get(name))) and first <= day <= last]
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
