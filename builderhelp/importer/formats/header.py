"""Which row is the header: the one with the names that are sought, or else the first that is no record."""

import re
from collections.abc import Collection, Sequence

from msgspec import Struct

from builderhelp.api import SiteError
from builderhelp.api.ids import is_placeholder
from builderhelp.values.columns import fold

HEADER_WITHIN = 100  # rows from the top
_COMPARED = 20  # rows below one that may be a header
_POSITIONAL = re.compile(r"column([1-9]\d{0,3})")
_DIGITS = re.compile(r"\d+")
_LETTERS = re.compile(r"[^\W\d]+(?:\W+[^\W\d]+)*")
_NUMBER = re.compile(r"[-+($€£ ]*\d[\d,.]*[)%€ ]*")
_STARTS_WITH_A_WORD = re.compile(r"[^\W\d]{3}")
_YEAR = re.compile(r"(?:19|20)\d\d")

Rows = Sequence[Sequence[str]]


class Sought(Struct, frozen=True):
    """What tells the table from all else in a file."""

    wanted: Collection[str] = ()  # headings that it should have
    likely: Collection[str] = ()  # folded headings that it may have

    def names(self) -> set[str]:
        """The wanted headings, folded, less such as `column_1`, which stands for the lack of one."""
        return {name for name in map(fold, self.wanted) if not _POSITIONAL.fullmatch(name)}

    def fit(self, rows: Rows) -> tuple[bool, int]:
        """Whether some rows have a header with the wanted names, and how many likely ones it has."""
        return header_holding(rows, self) is not None, max(_likely_counts(rows, self.likely), default=0)


def filled(row: Sequence[str]) -> int:
    return sum(1 for cell in row if cell.strip())


def header_holding(rows: Rows, sought: Sought) -> int | None:
    """The fullest row with all the wanted names, since a title may happen to hold one."""
    top = rows[:HEADER_WITHIN]
    for names in filter(None, (set(map(fold, sought.wanted)), sought.names())):
        if holding := [index for index, row in enumerate(top) if names <= set(map(fold, row))]:
            return max(holding, key=lambda index: filled(top[index]))
    return None


def likeliest_header(rows: Rows, sought: Sought) -> int | None:
    """None if every row is blank. In a file without a header, this is its first record."""
    if (holding := header_holding(rows, sought)) is not None:
        return holding
    counts = _likely_counts(rows, sought.likely)
    return counts.index(max(counts)) if any(counts) else _first_full(rows[:HEADER_WITHIN])


def find_header(rows: Rows, sought: Sought, place: str, lines: Sequence[int]) -> int:
    header = likeliest_header(rows, sought)
    if header is None:
        raise SiteError("it is empty. Export it again.")
    if not _is_vouched_for(rows, header, sought) and is_record(rows, header):
        cells = ", ".join(f'"{cell[:40]}"' for cell in [*filter(None, rows[header])][:3])
        raise SiteError(
            f"it seems to have no header: {place} {lines[header]} holds {cells}, like a record. Name its "
            "columns with --headings A,B,C, or give --no-header to call them column_1, column_2 and so on."
        )
    return header


def _is_vouched_for(rows: Rows, header: int, sought: Sought) -> bool:
    """By the names that are sought. One such as `0000185005`, above more of its kind, is an id."""
    wanted = set(map(fold, sought.wanted))
    named = [(cell, below) for cell, below in _over(rows, header) if fold(cell) in wanted]
    if not all(_is_like_most(cell, below) for cell, below in named):
        return True
    return any(_likely_counts(rows, sought.likely)[header : header + 1])


def _is_like_most(cell: str, below: Sequence[str]) -> bool:
    """A column may be headed `1`, above ids such as `101`."""
    alike = [one for one in below if _form(one) == _form(cell) and (len(cell) > 2 or len(one) == len(cell))]
    return sum(1 for one in alike if one == cell or _DIGITS.search(cell)) * 2 > len(below)


def _likely_counts(rows: Rows, likely: Collection[str]) -> list[int]:
    """For each row, its likely headings; but none for a title or a record that happens to hold one."""
    top = rows[:HEADER_WITHIN] if likely else ()
    fullest = max(map(filled, top), default=0)
    counts = []
    for index, row in enumerate(top):
        count = sum(name in likely for name in set(map(fold, row)))
        is_alone = count == 1 and (filled(row) * 2 <= fullest or not any(map(filled, top[index + 1 :])))
        is_chance = (count == 1 or 0 < count * 2 < filled(row)) and is_record(rows, index)
        counts.append(0 if is_alone or is_chance else count)
    return counts


def _first_full(rows: Rows) -> int | None:
    """The first row that is nearly as full as any, or a header above it that leaves some columns unnamed."""
    counts = list(map(filled, rows))
    fullest = max(counts, default=0)
    first = next((index for index, count in enumerate(counts) if count > fullest * 0.75), None)
    if first is None or not is_record(rows, first):
        return first
    wide = [index for index in range(first) if counts[index] * 2 >= fullest and counts[index] > 1]
    headers = [index for index in wide if is_header(rows, index)]
    return max(reversed(headers), key=counts.__getitem__, default=first)


def is_record(rows: Rows, index: int) -> bool:
    like_a_record, like_a_header = _signs(rows, index)
    return like_a_record >= max(like_a_header, 1)


def is_header(rows: Rows, index: int) -> bool:
    like_a_record, like_a_header = _signs(rows, index)
    return like_a_header > like_a_record


def _signs(rows: Rows, index: int) -> tuple[int, int]:
    """How many of a row's cells are like those below them, and how many are words above figures."""
    alike = years = words = 0
    for cell, below in _over(rows, index):
        if not _DIGITS.search(cell):
            alike += cell in below
            has_figures = sum(1 for one in below if _DIGITS.search(one)) * 2 > len(below)
            words += has_figures and not is_placeholder(cell)
        elif _YEAR.fullmatch(cell):
            years += 1
        elif below:
            alike += _form(cell) in map(_form, below)
        else:
            alike += not _STARTS_WITH_A_WORD.match(cell)
    return alike + (0 if words else years), words


def _over(rows: Rows, index: int) -> list[tuple[str, list[str]]]:
    """Each cell of a row, with some that are below it. A header may be repeated on every page."""
    row = rows[index]
    below = [other for other in rows[index + 1 : index + 1 + _COMPARED] if other != row]
    return [
        (cell.strip(), [one for other in below if place < len(other) and (one := other[place].strip())])
        for place, cell in enumerate(row)
        if cell.strip()
    ]


def _form(cell: str) -> str:
    """`1 Elm St` is like `22 Oak Ave`, and `Lot 1` like `Lot 22`; but `Address 2` is not like `Unit 4`."""
    if _NUMBER.fullmatch(cell):
        return "9"
    return _DIGITS.sub("9", cell if _STARTS_WITH_A_WORD.match(cell) else _LETTERS.sub("a", cell))
