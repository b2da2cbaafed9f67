"""The work that each pass does on a batch. The second process runs it too, so this imports little."""

from collections.abc import Collection, Mapping, Sequence
from datetime import date

from msgspec import Struct

from builderhelp.engine.block_format import encode_rows
from builderhelp.importer.formats.table import PackedBatch
from builderhelp.values.classifier import Reading
from builderhelp.values.columns import TableColumn
from builderhelp.values.converter import Converter
from builderhelp.values.headings import Hint
from builderhelp.values.survey import Survey
from builderhelp.values.terms import IN_FORCE, mark_in_force


class Surveyor:
    """Surveys all of a table's columns, and gives the surveys when it is told that no batch follows."""

    def __init__(self, hints: Sequence[Hint | None], skipped: Collection[int]) -> None:
        self._surveys, self._skipped = list(map(Survey, hints)), skipped

    def __call__(self, batch: PackedBatch | None) -> list[Survey] | None:
        if batch is None:
            return self._surveys
        for index, survey in enumerate(self._surveys):
            if index not in self._skipped:
                survey.add(batch.lines, batch.texts[index])
        return None


class EncodedBatch(Struct, frozen=True):
    days: Sequence[object]  # each row's date to be ordered by
    bodies: list[str]  # and its JSON, which leaves out empty cells
    odd_cells: list[tuple[str, int, str]]  # the field, line and text of each that does not fit its column
    without_end: list[int]  # the lines of rows that get no `in_force`


class RowEncoder:
    def __init__(
        self,
        columns: Sequence[TableColumn],
        readings: Mapping[TableColumn, Reading],
        order_by: str | None,
        fenced: Sequence[str],
        cover: Sequence[str] = (),
    ) -> None:
        """`cover` is the field of an end date, and any of a start and a length."""
        self._cover = cover
        self._converters = [(columns.index(one), one.field, Converter(how)) for one, how in readings.items()]
        self._order_by = order_by
        self._fenced = fenced

    def __call__(self, batch: PackedBatch) -> EncodedBatch:
        days: Sequence[object] = [""] * len(batch.lines)
        converted, odd_cells = {}, []
        for index, field, convert in self._converters:
            cells = batch.column(index)
            converted[field], odd = convert(cells)
            if odd:
                odd_cells += [(field, *at) for at in zip(batch.lines, cells, strict=True) if at[1] in odd]
            if field == self._order_by:
                days = ["" if day in odd else day for day in converted[field]] if odd else converted[field]
        return EncodedBatch(
            days, encode_rows(converted, self._fenced), odd_cells, self._without_end(batch, converted)
        )

    def _without_end(self, batch: PackedBatch, converted: Mapping[str, Sequence[object]]) -> list[int]:
        if not self._cover:
            return []
        present = {field: converted[field] for field in self._cover if field in converted}
        rows = [
            {field: cells[index] for field, cells in present.items() if cells[index] != ""}
            for index in range(len(batch.lines))
        ]
        mark_in_force(rows, self._cover[0], self._cover[1:], date.min)
        return [line for line, row in zip(batch.lines, rows, strict=True) if IN_FORCE not in row]
