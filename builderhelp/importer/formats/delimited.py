"""Text with one character between its cells, such as CSV, streamed."""

import csv
import io
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, islice
from statistics import mode
from typing import BinaryIO

from charset_normalizer import from_bytes

from builderhelp.api import SiteError
from builderhelp.importer.formats.header import HEADER_WITHIN, Sought
from builderhelp.importer.formats.separators import find_separator, given_separator
from builderhelp.importer.formats.table import BATCH_ROWS, Grid, GridRows, fewer_if_wide

MAX_LINE_BYTES = 4 << 20
# In order of preference: tables are too unlike prose for the library's own ranking.
_ENCODINGS = ["utf_8", "utf_16", "cp1252"]
_SAMPLE_BYTES = 1 << 18
_SEPARATOR_LINE = re.compile(r'"?sep=(.)"?[,;\s]*', re.IGNORECASE)
_LINE_END = re.compile(r"\r\n?|\n")
_DIGITS = re.compile(r"\d+")
_QUOTED_WITH_CARE = ",;"  # programs that write other separators often know nothing of quoting
_OPENS = re.compile(r' *"')
_WHOLLY_QUOTED = re.compile(r' *"(?:[^"]|"")*+"')
_GOES_ON = re.compile(f"{_WHOLLY_QUOTED.pattern}.")
_QUOTING = 'Remove it, or write it twice inside quotes: "36"" door".'
_SAVE_AGAIN = 'Save it again as "CSV UTF-8".'


def read_delimited(file: BinaryIO, sought: Sought, given: str | None, headings: Sequence[str] | None) -> Grid:
    csv.field_size_limit(MAX_LINE_BYTES)  # a county's export may hold each parcel's outline
    file.seek(max(0, os.fstat(file.fileno()).st_size - 8))
    ends_in_newline = file.read().rstrip(b"\0\x1a").endswith((b"\n", b"\r"))
    file.seek(0)
    text = io.TextIOWrapper(file, _encoding(file), newline="")
    try:
        top = list(islice(text, HEADER_WITHIN * 2))
    except UnicodeError:
        raise _mixed_encodings(text, 0) from None
    text.seek(0)
    if declared := _SEPARATOR_LINE.fullmatch(top[0]) if top else None:
        text.readline()
    typed = declared[1] if declared and given is None else given
    separator = find_separator(top, sought, headings) if typed is None else given_separator(typed)
    skipped = 1 if declared else 0
    batch_rows = fewer_if_wide(BATCH_ROWS, sum(map(len, top)) / (len(top) or 1))
    lines = text if separator in _QUOTED_WITH_CARE else _quoting_literally(text, separator, top)
    return Grid(
        batches=_batches(text, lines, separator, skipped, batch_rows),
        ends_in_newline=ends_in_newline,
        dialect="commas" if separator == "," else "unknown",
        place="line",
    )


def _encoding(file: BinaryIO) -> str:
    """Judged on the first stretch that is not plain ASCII, which may lie deep in the file."""
    sample, unbroken = b"", 0
    while chunk := file.read(_SAMPLE_BYTES):
        unbroken = 0 if b"\n" in chunk or b"\r" in chunk else unbroken + len(chunk)
        if unbroken >= MAX_LINE_BYTES:
            raise SiteError(f"it has a line of over {MAX_LINE_BYTES >> 20} MB, so it is not a table.")
        if sample.isascii():
            sample = chunk
            while sample[-1] > 127 and len(sample) < _SAMPLE_BYTES + 1000 and (more := file.read(2)):
                sample += more  # so as not to end inside a character
    file.seek(0)
    if sample.isascii():
        return "utf-8"
    matches = from_bytes(sample, cp_isolation=_ENCODINGS, threshold=10, preemptive_behaviour=False)
    if not matches:
        raise SiteError(f"it is not text in UTF-8, UTF-16 or Windows-1252. {_SAVE_AGAIN}")
    return min((match.encoding for match in matches), key=_ENCODINGS.index).replace("utf_8", "utf-8-sig")


def _quoting_literally(lines: Iterable[str], separator: str, top: list[str]) -> Iterator[str]:
    """In a line that has all its cells as it stands, `"OAK HILL" SUB` and `"A` are what they say."""
    usual = mode([line.count(separator) for line in top if separator in line] or [0])
    for line in lines:
        if '"' in line and line.count(separator) == usual:
            *cells, last = line.rstrip("\r\n").split(separator)
            cells = [
                _quoted(cell) if _OPENS.match(cell) and not _WHOLLY_QUOTED.fullmatch(cell) else cell
                for cell in cells
            ]
            # In the last cell, a quote left open may begin several lines.
            yield separator.join([*cells, _quoted(last) if _GOES_ON.match(last) else last]) + "\n"
        else:
            yield line


def _quoted(cell: str) -> str:
    return '"{}"'.format(cell.replace('"', '""'))


def _batches(
    text: io.TextIOWrapper, source: Iterable[str], separator: str, skipped: int, batch_rows: int
) -> Iterator[GridRows]:
    # Strict, because a quote left open would pour the rows below it into one customer's cell.
    reader = csv.reader(source, delimiter=separator, skipinitialspace=separator != " ", strict=True)
    size = os.fstat(text.fileno()).st_size
    while True:
        first = reader.line_num + skipped + 1
        rows: list[list[str]] = []
        try:
            rows.extend(islice(reader, batch_rows))
        except UnicodeError:
            raise _mixed_encodings(text, reader.line_num) from None
        except csv.Error as error:
            raise SiteError(
                f"the row that starts on line {_starts(rows, first)[-1]} has a stray quote mark or an "
                f"overlong cell ({error}). {_QUOTING}"
            ) from None
        if not rows:
            return
        after = reader.line_num + skipped + 1
        lines: Sequence[int] = range(first, after)
        if len(lines) != len(rows):
            lines = _starts(rows, first)[:-1]
            for line, following, row in zip(lines, [*lines[1:], after], rows, strict=True):
                if following > line + 1 and _holds_other_rows(row, separator):
                    raise SiteError(
                        f"a quote mark on line {line} takes the rows below it into one cell. {_QUOTING}"
                    )
        yield GridRows(lines, rows, os.lseek(text.fileno(), 0, os.SEEK_CUR) / size)


def _holds_other_rows(row: list[str], separator: str) -> bool:
    """Two stray quote marks make valid CSV, in which each line of a "cell" is a whole row like the last."""
    lines = [_DIGITS.sub("9", line).split(separator) for line in _LINE_END.split(separator.join(row))]
    if len(row) < 3 or any(len(cells) != len(row) for cells in lines):
        return False
    return any("9" in cells[0] and len(set(cells)) == 1 for cells in zip(*lines, strict=True))


def _starts(rows: list[list[str]], first: int) -> list[int]:
    """The line on which each row starts, and then the next would, where cells hold line breaks."""
    return list(accumulate((1 + len(_LINE_END.findall(",".join(row))) for row in rows), initial=first))


def _mixed_encodings(text: io.TextIOWrapper, line: int) -> SiteError:
    return SiteError(f"it starts as {text.encoding}, but after line {line} it is not. {_SAVE_AGAIN}")
