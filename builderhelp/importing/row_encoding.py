"""Turns a batch of cells into rows of JSON."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

import msgspec
from msgspec import Struct

from builderhelp.engine.encoding import row_type
from builderhelp.engine.fences import fenced_rows
from builderhelp.importing.reading.headings import Column
from builderhelp.importing.reading.table import PackedBatch
from builderhelp.importing.values.conversion import Converter
from builderhelp.importing.values.readings import Reading

_encode_lines = msgspec.json.Encoder(decimal_format="number").encode_lines


class EncodedBatch(Struct, frozen=True):
    days: Sequence[object]  # each row's date to be ordered by
    bodies: list[str]  # and its JSON, which leaves out empty cells
    odd_cells: list[tuple[str, int, str]]  # the field, line and text of each that does not fit its column


class RowEncoder:
    def __init__(
        self,
        columns: Sequence[Column],
        readings: Mapping[Column, Reading],
        order_by: str | None,
        fenced: Sequence[str],
    ) -> None:
        self._converters = [(columns.index(one), one.field, Converter(how)) for one, how in readings.items()]
        self._order_by = order_by
        self._outside = tuple(column.field for column in readings if column.field not in fenced)
        self._inside = tuple(fenced)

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
        rows = _objects(self._outside, converted)
        if self._inside:
            rows = fenced_rows(rows, _objects(self._inside, converted))
        return EncodedBatch(days, rows, odd_cells)


def _objects(fields: tuple[str, ...], values: Mapping[str, Sequence[object]]) -> list[str]:
    rows = map(_row_type(fields), *(values[field] for field in fields))
    return _encode_lines(rows).decode().split("\n")[:-1]


@lru_cache(maxsize=8)
def _row_type(fields: tuple[str, ...]) -> Any:
    return row_type(fields, object, "")
