"""What every file format is read into: numbered rows of text, a batch at a time, with a header among them."""

from collections.abc import Collection, Iterator, Sequence
from typing import Literal

from msgspec import Struct

from builderhelp.values.classifier import Dialect
from builderhelp.values.columns import fold

BATCH_ROWS = 4000
_BATCH_CHARACTERS = 4_000_000
MAX_COLUMNS = 2000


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


HEADER_WITHIN = 100  # rows from the top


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
