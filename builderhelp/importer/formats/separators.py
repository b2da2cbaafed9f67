"""Which character parts the cells of a text file."""

import csv
import re
from collections import Counter
from collections.abc import Sequence

from msgspec import Struct

from builderhelp.api import SiteError
from builderhelp.importer.formats.header import Sought, filled, header_holding
from builderhelp.importer.formats.other_formats import NotATable

_USUAL = ",;\t|"
_NEVER = '"\r\n\0'
# These are at home inside cells, so only a header shows that one is the separator.
_WITHIN_CELLS = "-./_()[]{}<>'&+$€£%=:@#*?°\u2013\u2014\u2019\xa0"
_MOST_TRIED = 12
_NAMED = {"tab": "\t", "\\t": "\t", "space": " "}


class _Split(Struct, frozen=True):
    separator: str
    named: int = 0  # cells of the header that has the wanted names
    likely: int = 0
    even: int = 0  # rows of the usual width
    width: int = 1
    is_even: bool = False


def given_separator(typed: str) -> str:
    separator = _NAMED.get(typed.lower(), typed)
    if len(separator) != 1 or separator in _NEVER:
        raise SiteError('--separator takes one character other than a quote mark, such as "~", or "tab".')
    return separator


def find_separator(top: Sequence[str], sought: Sought, headings: Sequence[str] | None) -> str:
    """The one that splits the top of the file into a header with the names that are sought, and evenly."""

    def rank(split: _Split) -> tuple[int, ...]:
        fits = len(headings or ()) == split.width
        return split.named, split.likely, fits, split.even, split.width, split.separator != ","

    best = max((_split(top, each, sought) for each in _USUAL), key=rank)
    if best.named > 1:
        return best.separator
    seen = Counter(mark for line in top for mark in set(line) if not mark.isalnum() or mark == "þ")
    others = [mark for mark, _ in seen.most_common() if mark not in f"{_USUAL}{_NEVER} "][:_MOST_TRIED]
    rivals = [split for mark in others if _beats(split := _split(top, mark, sought), best)]
    best = max(rivals, key=rank, default=best)
    if not best.named and best.likely < 2 and (best.width <= 2 or not best.is_even):
        _refuse_fixed_width(top, best)
    return best.separator


def _split(top: Sequence[str], separator: str, sought: Sought) -> _Split:
    try:
        rows = [row for row in csv.reader(top, delimiter=separator, skipinitialspace=True) if row]
    except csv.Error:
        return _Split(separator)
    header = header_holding(rows, sought)
    widths = Counter(len(row) for row in rows if len(row) > 1)
    width, even = max(widths.items(), key=lambda pair: pair[1], default=(1, 0))
    named = 0 if header is None else filled(rows[header])
    return _Split(separator, named, sought.fit(rows)[1], even, width, even * 2 > len(rows))


def _beats(rare: _Split, usual: _Split) -> bool:
    has_header = rare.named > 1 or (rare.likely > 1 and not usual.likely)
    if rare.separator in _WITHIN_CELLS:
        return has_header and not usual.named and (rare.even, rare.width) > (usual.even, usual.width)
    is_better = (rare.even, rare.width) >= (usual.even, usual.width)
    return has_header or (rare.is_even and is_better and not usual.named and rare.likely >= usual.likely)


def _refuse_fixed_width(top: Sequence[str], split: _Split) -> None:
    lines = [line.rstrip("\r\n") for line in top if line.strip()]
    cell = rf"[^\s{re.escape(split.separator)}]"
    starts = Counter(gap.end() for line in lines for gap in re.finditer(rf"{cell} {{2,}}(?={cell})", line))
    is_aligned = max(starts.values(), default=0) >= max(2, len(lines) * 0.6)
    is_packed = not split.is_even and len(lines) > 2 and len(set(map(len, lines))) == 1 and len(lines[0]) > 60
    if is_aligned or is_packed:
        raise NotATable(
            "it is fixed-width text, whose columns are told by their place on the line. Open it in a "
            'spreadsheet as "Fixed width", with the ids as text, and save it as CSV. '
            "If one character does part its cells, give --separator."
        )
