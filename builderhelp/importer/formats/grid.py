"""What every file format is read into: numbered rows of text, a batch at a time, with a header among them."""

import re
from collections.abc import Collection, Iterator, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from builderhelp.api.ids import field_name
from builderhelp.engine.block_format import encode

BATCH_ROWS = 4000
_BATCH_CHARACTERS = 4_000_000
MAX_COLUMNS = 2000
_EXACT_BELOW = 1e15  # a spreadsheet keeps 15 digits

# What a file's form says about `1.234` where none of its cells settles it.
Dialect = Literal["typed", "commas", "unknown"]


class Rows(Struct, frozen=True):
    lines: Sequence[int]  # where each row starts, as an editor or a spreadsheet numbers it
    cells: list[list[str]]
    done: float = 0.0  # the share of the file that has been read


class Grid(Struct, frozen=True, kw_only=True):
    batches: Iterator[Rows]
    dialect: Dialect
    place: Literal["line", "row", "record"]
    notes: tuple[str, ...] = ()


def fewer_if_wide(rows: int, characters_a_row: float) -> int:
    """How many rows to hold at once. A county's may each have a parcel's outline."""
    return min(rows, int(_BATCH_CHARACTERS / (characters_a_row + 1)) + 1)


def spell(value: object) -> str:
    """A typed cell as a CSV file would hold it, so that every format takes one path from here."""
    match value:
        case str():
            return value
        case None:
            return ""
        case bool():
            return "true" if value else "false"
        case float() if not abs(value) < _EXACT_BELOW:
            return f"{value:.14E}"  # as an id it has lost digits, and must be seen to have
        case float():
            return f"{Decimal(f'{value:.15g}'):f}"
        case Decimal() if abs(value.adjusted()) < 30:
            return f"{value:f}".rstrip("0") if value != int(value) else str(int(value))
        case date() | time():
            return value.isoformat()
        case list() | dict():
            return encode(value).decode()
    return str(value)


HEADER_WITHIN = 100  # rows from the top
_PUNCTUATION = re.compile(r"[\W_]+")


class Column(Struct, frozen=True):
    heading: str  # as the file has it; empty where it has none
    field: str


def fold(name: str) -> str:
    """What is left of a name without case, spaces and punctuation: `PERMITNO` is `Permit No.`."""
    return _PUNCTUATION.sub("", name).casefold() or name.strip()


def filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def header_holding(rows: Sequence[Sequence[str]], wanted: Collection[str]) -> int | None:
    """The fullest row with all the wanted names, since a title may happen to hold one."""
    names = set(map(fold, wanted))
    top = rows[:HEADER_WITHIN]
    holding = [index for index, row in enumerate(top) if names <= set(map(fold, row))]
    return max(holding, key=lambda index: filled(top[index])) if names and holding else None


def likely_header(rows: Sequence[Sequence[str]]) -> int | None:
    """The first row that is nearly as full as any."""
    counts = [filled(row) for row in rows[:HEADER_WITHIN]]
    fullest = max(counts, default=0)
    return next((index for index, count in enumerate(counts) if count > fullest * 0.75), None)


def name_columns(headings: Sequence[str]) -> tuple[Column, ...]:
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
        columns.append(Column(heading, field))
    return tuple(columns)


def columns_named(name: str, columns: Sequence[Column]) -> list[Column]:
    """The columns that a name means, by heading or by field: several, if the file repeats a heading."""
    exact = [column for column in columns if field_name(name) in (column.field, field_name(column.heading))]
    if exact and field_name(name):
        return exact
    return [column for column in columns if fold(name) in (fold(column.heading), fold(column.field))]
