"""Telling records from the rest of a sheet: blank rows, headings, totals, and rows without a usable id."""

import re
from collections.abc import Iterator, Sequence
from decimal import Decimal
from functools import cached_property
from itertools import filterfalse

from builderhelp.api import SiteError
from builderhelp.api.ids import JOB, MAX_ID_LENGTH, is_placeholder
from builderhelp.importer.formats.table import Batch
from builderhelp.importer.key_columns import AT, KeyColumns
from builderhelp.importer.report import Ledger, Reason
from builderhelp.values.columns import TableColumn, fold
from builderhelp.values.headings import hint_of
from builderhelp.values.numbers import DecimalMark, form_of, read_number
from builderhelp.values.survey import shapes_of
from builderhelp.values.totals import is_plainly_total, is_total_alone, names_a_total

_ORDINARY_ID = re.compile(r"(?![0-9][.,][0-9]+[eE])(?=.*[1-9])(?!.*[A-Za-z]{3})[0-9A-Za-z./-]{1,60}")
_DAMAGED_ID = re.compile(r"[0-9](?:[.,][0-9]+[eE]\+?|[eE]\+)[0-9]{1,3}|#+|#[A-Z/0]+[!?]")
_WORD = re.compile(r"[^\W\d_]{3}")
_MOST_SUMMED = 500  # rows
_DIGITS = re.compile(r"\d+")


def is_damaged(written_id: str) -> bool:
    """`4.22E+15` has lost its digits. `370085E00` is an id like any other."""
    return _DAMAGED_ID.fullmatch(written_id) is not None


def sift(
    batch: Batch, ids: list[str], keys: KeyColumns, columns: Sequence[TableColumn], ledger: Ledger
) -> list[bool] | None:
    """Which rows are records, or None if all are. `ids` has each row's id, made from the columns `keys`."""
    shapes = shapes_of(ids)
    doubtful = set(filterfalse(_ORDINARY_ID.fullmatch, set(shapes)))
    suspects = {index for index, shape in enumerate(shapes) if shape in doubtful} if doubtful else set()
    for cells, text in zip(batch.columns, batch.texts, strict=True):
        if any(map(text.__contains__, ("otal", "OTAL", "Ttl", "TTL"))):
            labels = set(filter(names_a_total, set(cells)))
            suspects.update(index for index, cell in enumerate(cells) if cell in labels)
    suspects.update(_amounts_alone(batch, ids, keys, columns))
    if batch.overlong:
        suspects.update(index for index, line in enumerate(batch.lines) if line in batch.overlong)
    if not suspects:
        return None
    judge = _Judge(batch, ids, keys, columns)
    keep = [True] * len(ids)
    for index in sorted(suspects):
        if verdict := judge.verdict(index):
            keep[index] = False
            ledger.set_aside(batch.lines[index], *verdict)
    return None if all(keep) else keep


def _amounts_alone(
    batch: Batch, ids: list[str], keys: KeyColumns, columns: Sequence[TableColumn]
) -> Iterator[int]:
    """Rows with nothing but ids and money, below two of the same id: a subtotal need not say so."""
    money = {place for place, one in enumerate(columns) if hint_of(one.heading, one.field) == "money"}
    others = [place for place in range(len(columns)) if place not in money | keys.all()]
    if money and others and all("" in batch.columns[place] for place in others):
        for index, cells in enumerate(zip(*(batch.columns[place] for place in others), strict=True)):
            if index > 1 and not any(cells) and ids[index] == ids[index - 1] == ids[index - 2]:
                yield index


class _Judge:
    def __init__(
        self, batch: Batch, ids: list[str], keys: KeyColumns, columns: Sequence[TableColumn]
    ) -> None:
        self._batch, self._ids, self._keys, self._all_keys = batch, ids, keys.identifying(), keys.all()
        hints = (hint_of(column.heading, column.field) for column in columns)
        self._summable = {
            place for place, hint in enumerate(hints) if hint in (None, "money")
        } - self._all_keys
        self._totals: set[int] = set()
        self._headings = [fold(column.heading) for column in columns]
        self._key_headings = {self._headings[key] for key in self._keys}
        self._rows = list(zip(*batch.columns, strict=True))
        self._flaws: dict[tuple[str, ...], Reason | None] = {}

    def verdict(self, index: int) -> tuple[Reason, str] | None:
        row, written = self._rows[index], self._ids[index]
        if self._batch.lines[index] in self._batch.overlong:
            return Reason.OVERLONG, written
        parts = (
            (written,)
            if written.startswith((f"{JOB}:", AT))
            else (written, *(row[key] for key in self._keys))
        )
        if parts not in self._flaws:
            self._flaws[parts] = self._flaw(written, parts[1:])
        flaw = self._flaws[parts]
        if flaw is None and "" not in row and not any(map(names_a_total, row)):
            return None
        cells = [cell for cell in row if cell]
        if not cells:
            return Reason.BLANK, ""
        if flaw is Reason.HEADER:
            if any(cell and fold(cell) != heading for cell, heading in zip(row, self._headings, strict=True)):
                raise SiteError(
                    f"line {self._batch.lines[index]} starts a table with other columns. Split the file."
                )
            return flaw, ""
        if flaw is Reason.TOTAL or self._is_total(index):
            self._totals.add(index)
            return Reason.TOTAL, " ".join(cells)
        if (
            len(cells) == 1
            and len(row) > 2
            and (not written or self._unlike_the_ids(written.removeprefix(f"{JOB}:")))
        ):
            return Reason.HEADING, cells[0]
        return (flaw, written) if flaw else None

    def _flaw(self, written: str, parts: Sequence[str]) -> Reason | None:
        if not written:
            return Reason.NO_ID
        if any(map(is_damaged, parts)):
            return Reason.DAMAGED
        if is_placeholder(written) or any(is_placeholder(part) and part[-1:].isalpha() for part in parts):
            return Reason.PLACEHOLDER
        if written.startswith(AT):
            written = written.removeprefix(AT)
            parts = [written]
        if _WORD.search(written):
            if self._key_headings.intersection(map(fold, filter(None, parts))):
                return Reason.HEADER
            if any(map(is_total_alone, parts)):
                return Reason.TOTAL
        return Reason.TOO_LONG if len(written) > MAX_ID_LENGTH else None

    def _is_total(self, index: int) -> bool:
        """Amounts under no id, or beside a word such as "total". A `Total kitchen remodel` is a record."""
        row, written = self._rows[index], self._ids[index]
        others = [cell for place, cell in enumerate(row) if cell and place not in self._keys]
        words = [cell for cell in others if form_of(cell) is None]
        if not written:
            amounts = len(others) - len(words)
            return all(map(names_a_total, words)) and 0 < amounts < len(row) - len(self._keys)
        if names_a_total(bare := written.removeprefix(AT).removeprefix(f"{JOB}:")):
            return set(words) <= {bare}
        repeated = {row[key] for key in self._all_keys}.union(self._rows[index - 1] if index else ())
        words = [cell for cell in words if cell not in repeated or names_a_total(cell)]
        if not (labels := list(filter(names_a_total, words))):
            has_words = any(
                cell and form_of(cell) is None
                for place, cell in enumerate(row)
                if place not in self._all_keys
            )
            return not has_words and self._lacks_a_usual_cell(row) and self._rows_summed(index) > 1
        is_plain = any(map(is_plainly_total, labels))
        is_sparse = self._lacks_a_usual_cell(row)
        if (
            is_plain
            and is_sparse
            and len(words) == 1
            and self._ids[max(index - 1, 0) : index + 2].count(written) > 1
        ):
            return True
        summed = self._rows_summed(index)
        is_short = any(len(label.split()) <= 2 for label in labels)
        return (summed > 1 and is_short) or (summed > 0 and (is_plain or is_sparse))

    def _rows_summed(self, index: int) -> int:
        """How many of the rows just above it, of its own id, add up to one of its amounts. Else 0."""
        for place, cell in enumerate(self._rows[index]):
            for mark in form.marks if place in self._summable and (form := form_of(cell)) else ():
                total, running, count = _exactly(cell, mark), Decimal(0), 0
                for above in range(index - 1, max(index - _MOST_SUMMED, -1), -1):
                    if self._ids[above] != self._ids[index] or abs(total) < 10:  # 1, 2, 3 count the rows
                        break
                    if above not in self._totals:
                        running, count = running + _exactly(self._rows[above][place], mark), count + 1
                        if running == total and (count > 1 or not self._has_own_above(above)):
                            return count
        return 0

    def _has_own_above(self, index: int) -> bool:
        return index > 0 and self._ids[index - 1] == self._ids[index] and index - 1 not in self._totals

    def _lacks_a_usual_cell(self, row: Sequence[str]) -> bool:
        return any(not cell and usual for cell, usual in zip(row, self._usually_filled, strict=True))

    def _unlike_the_ids(self, written: str) -> bool:
        """`Phase 2` alone on a row is a heading, unless full rows have such ids too."""
        return (
            bool(_WORD.search(written) and self._id_forms) and _DIGITS.sub("9", written) not in self._id_forms
        )

    @cached_property
    def _usually_filled(self) -> list[bool]:
        return [cells.count("") * 2 <= len(cells) for cells in self._batch.columns]

    @cached_property
    def _id_forms(self) -> set[str]:
        full = (
            written
            for written, row in zip(self._ids, self._rows, strict=True)
            if len(row) - row.count("") > 1
        )
        return {_DIGITS.sub("9", written) for written in set(full) if written}


def _exactly(cell: str, mark: DecimalMark) -> Decimal:
    return Decimal(str(read_number(cell, mark) or 0))
