"""A grid below its header, turned into columns of tidy text."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, compress

from msgspec import Struct

from builderhelp.api.errors import SiteError
from builderhelp.importer.formats.grid import (
    HEADER_WITHIN,
    MAX_COLUMNS,
    Grid,
    Rows,
    filled,
    header_holding,
    likely_header,
)
from builderhelp.values.columns import TableColumn, name_columns
from builderhelp.values.survey import JOINT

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
    below = Rows(lines[header + 1 :], rows[header + 1 :], done)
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


def _by_column(rows: Rows, width: int) -> Batch:
    cells, overlong = rows.cells, frozenset[int]()
    if set(map(len, cells)) != {width}:
        overlong = _overlong(rows, width)
        cells = [(row + [""] * width)[:width] for row in cells]
    columns = [tidy(column) for column in zip(*cells, strict=True)]
    return Batch(rows.lines, columns, list(map(JOINT.join, columns)), rows.done, overlong)


def _overlong(rows: Rows, width: int) -> frozenset[int]:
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
