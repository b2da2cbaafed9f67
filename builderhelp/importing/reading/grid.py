"""What every file format is read into: numbered rows of text, a batch at a time."""

from collections.abc import Iterator, Sequence
from datetime import date, time
from decimal import Decimal
from typing import Literal

from msgspec import Struct

from builderhelp.engine.encoding import encode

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
