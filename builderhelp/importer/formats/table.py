"""What every format is read into: a grid of numbered rows, then columns of tidy text below a header."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, compress
from typing import Literal

from msgspec import Struct

from builderhelp.api import SiteError
from builderhelp.values.columns import TableColumn, fold, name_columns
from builderhelp.values.conventions import Dialect
from builderhelp.values.survey import JOINT

BATCH_ROWS = 4000
_BATCH_CHARACTERS = 4_000_000
MAX_COLUMNS = 2000


class GridRows(Struct, frozen=True):
    lines: Sequence[int]  # where each row starts, as an editor or a spreadsheet numbers it
    cells: list[list[str]]
    done: float = 0.0  # the share of the file that has been read


class Grid(Struct, frozen=True, kw_only=True):
    batches: Iterator[GridRows]
    dialect: Dialect
    place: Literal["line", "row", "record"]
    notes: tuple[str, ...] = ()
    ends_in_newline: bool = True  # a format without lines cannot be cut unnoticed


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


_PRINTABLE = bytes(range(32, 127))
_UNSEEN = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1f\x7f\xad\u200b\u200e\u200f\u202a-\u202e\ufeff]")
_ODD_SPACE = re.compile(r"[\xa0\u2000-\u200a\u202f]")
_LINE_END = re.compile(r" *(?:\r\n?|[\n\x0b\x0c])")
_KEPT_AS_TEXT = re.compile(r'="([^"]*)"')  # how exports stop a spreadsheet from dropping leading zeros


class Batch(Struct, frozen=True):
    lines: Sequence[int]
    columns: list[list[str]]
    texts: list[str]  # each column as one string
    done: float = 0.0
    overlong: frozenset[int] = frozenset()  # lines whose cells do not line up with the headings
    ends_short: bool | None = (
        None  # whether its last row lacks cells that the others have; None if all are blank
    )

    def only(self, keep: Sequence[bool]) -> "Batch":
        columns = [list(compress(cells, keep)) for cells in self.columns]
        return Batch(list(compress(self.lines, keep)), columns, list(map(JOINT.join, columns)), self.done)


class PackedBatch(Struct, frozen=True):
    """A batch of records, in the form that is quick to keep on disk and to pass to another process."""

    lines: Sequence[int]
    ids: str  # as written
    texts: list[str]
    done: float

    def column(self, index: int) -> list[str]:
        return self.texts[index].split(JOINT)


class Table(Struct, frozen=True, kw_only=True):
    grid: Grid
    columns: tuple[TableColumn, ...]
    header_line: int
    lines_above: list[int]
    batches: Iterator[Batch]


def read_table(grid: Grid, wanted: Collection[str]) -> Table:
    """The header is the row that holds the wanted names, or else the likeliest one."""
    lines: list[int] = []
    rows: list[list[str]] = []
    done = 0.0
    while len(rows) < HEADER_WITHIN and (more := next(grid.batches, None)):
        lines, rows, done = [*lines, *more.lines], rows + more.cells, more.done
    top = [tidy(row) for row in rows[: 1 if grid.place == "record" else HEADER_WITHIN]]
    header = header_holding(top, wanted)
    header = likely_header(top) if header is None else header
    if header is None:
        raise SiteError("it is empty. Export it again.")
    headings = [" ".join(heading.split()) for heading in top[header]]
    if len(headings) > MAX_COLUMNS:
        raise SiteError(f"it has {len(headings):,} columns, and the limit is {MAX_COLUMNS:,}.")
    below = GridRows(lines[header + 1 :], rows[header + 1 :], done)
    return Table(
        grid=grid,
        columns=name_columns(headings),
        header_line=lines[header],
        lines_above=lines[:header],
        batches=(_by_column(each, len(headings)) for each in chain([below], grid.batches) if each.cells),
    )


def tidy(cells: Sequence[str]) -> list[str]:
    """Cells as they look on screen: trimmed, with ordinary spaces and nothing invisible."""
    whole = "".join(cells)
    if _is_plain(whole) and ("=" not in whole or '="' not in whole):  # one character is found far sooner
        return list(map(str.strip, cells)) if " " in whole else list(cells)
    return [
        cell.strip() if cell.isascii() and cell.isprintable() and "=" not in cell else _tidy(cell)
        for cell in cells
    ]


def _is_plain(text: str) -> bool:
    if text.isascii():
        return not text.encode().translate(None, _PRINTABLE)  # quicker than `isprintable`
    return text.isprintable() and unicodedata.is_normalized("NFC", text)


def _tidy(cell: str) -> str:
    cell = _LINE_END.sub("\n", _ODD_SPACE.sub(" ", _UNSEEN.sub("", cell))).strip()
    if formula := _KEPT_AS_TEXT.fullmatch(cell):
        cell = formula[1].strip()
    return unicodedata.normalize("NFC", cell)


def _by_column(rows: GridRows, width: int) -> Batch:
    cells, overlong = rows.cells, frozenset[int]()
    ends_short: bool | None = False
    if set(map(len, cells)) != {width}:
        overlong = _overlong(rows, width)
        lengths = [len(row) for row in cells if filled(row)]
        usual = min([width, *(length for length in lengths[:-1] if length > 1)])
        ends_short = lengths[-1] < usual if lengths else None
        cells = [(row + [""] * width)[:width] for row in cells]
    columns = [tidy(column) for column in zip(*cells, strict=True)]
    return Batch(rows.lines, columns, list(map(JOINT.join, columns)), rows.done, overlong, ends_short)


def _overlong(rows: GridRows, width: int) -> frozenset[int]:
    """An unquoted separator pushes a row's cells one along, perhaps from a hidden column into an open one.

    What it pushes past the end is empty if the last column was, so length alone can be the only sign.
    """
    usual = max(width, Counter(map(len, rows.cells)).most_common(1)[0][0])
    ends_blank = any(len(row) == usual and filled(row) and not row[width - 1].strip() for row in rows.cells)
    return frozenset(
        line
        for line, row in zip(rows.lines, rows.cells, strict=True)
        if filled(row[width:]) or (ends_blank and len(row) > usual and row[width - 1].strip())
    )
