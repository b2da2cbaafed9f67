"""Cuts sections to a size that a model can take, with a cursor that any worker can continue."""

import hashlib
from bisect import bisect_right
from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

from builderhelp.api import RESULT_BYTES, Context, Row, Section, ToolError
from builderhelp.engine.block_format import as_encoded, each_encoded, encode, exact_values

MIN_PAGE_ROWS = 5
SECTION_OVERHEAD = 300  # status, source, total, cursor and the like
_MAX_ROW_BYTES = RESULT_BYTES // MIN_PAGE_ROWS - 100
_CUT_MARK = "… [cut: too long to send]"


def page(context: Context, purpose: str, section: Section, cursor: str | None) -> None:
    """Leaves one page of rows in `section`."""
    start = 0
    if cursor:
        start, version = context.position(purpose, cursor, tuple[int, str])
        if section.status == "unavailable":
            return
        if version != _version(section.rows):
            raise ToolError(
                "The records or the filters have changed since that cursor was made. "
                "Start again without a cursor."
            )
    # A page that did not advance would be asked for forever.
    _cut(context, purpose, section, start, RESULT_BYTES - SECTION_OVERHEAD, at_least=1)


def share(context: Context, key: str, sections: Mapping[str, Section], size: int) -> None:
    """Fits sections into `size` bytes: small ones stay whole, and large ones split what is left."""
    left = size - SECTION_OVERHEAD * len(sections)
    needs = {name: len(encode(section.rows)) for name, section in sections.items()}
    for served, name in enumerate(sorted(needs, key=needs.__getitem__)):
        allowance = max(left, 0) // (len(needs) - served)
        if needs[name] > allowance:
            _cut(context, f"{key} {name}", sections[name], 0, allowance)
            needs[name] = len(encode(sections[name].rows))
        left -= needs[name]


def _cut(context: Context, purpose: str, section: Section, start: int, size: int, at_least: int = 0) -> None:
    rows = each_encoded(section.rows)
    candidates: list[Any] = rows[start : start + size // 10 + 1]
    lengths = [len(row) + 1 for row in candidates]
    count = bisect_right(list(accumulate(lengths)), size)
    if count < min(MIN_PAGE_ROWS, len(candidates)) and max(lengths[:MIN_PAGE_ROWS]) > _MAX_ROW_BYTES:
        candidates = [_shortened(row) for row in exact_values(candidates[:MIN_PAGE_ROWS])]
        count = bisect_right(list(accumulate(len(encode(row)) + 1 for row in candidates)), size)
    count = max(count, at_least)
    section.rows = as_encoded(candidates[:count])
    if start or start + count < len(rows):
        section.total = len(rows)
    if start + count < len(rows):
        section.status = "truncated" if section.status == "ok" else section.status
        section.next_cursor = context.cursor(purpose, (start + count, _version(rows)))


def _version(rows: Sequence[Any]) -> str:
    return hashlib.blake2b(encode(rows), digest_size=6).hexdigest()


def _shortened(row: Row) -> Row:
    """The row with its longest texts halved until five such rows fit a page."""
    while len(encode(row)) > _MAX_ROW_BYTES:
        name = max(row, key=lambda name: len(str(row[name])))
        text = str(row[name]).removesuffix(_CUT_MARK)
        if len(text) <= 4 * len(_CUT_MARK):
            break
        row[name] = text[: len(text) // 2] + _CUT_MARK
    return row
