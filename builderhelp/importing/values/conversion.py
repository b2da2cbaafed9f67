"""Turning a column of text into its values. A cell that does not fit stays as it was written."""

from collections.abc import Sequence

from builderhelp.importing.values.dates import moment_of
from builderhelp.importing.values.numbers import form_of, read_number, read_simple_column
from builderhelp.importing.values.readings import Reading
from builderhelp.importing.values.survey import TRUTH

_TRUTH = TRUTH | {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}
_REMEMBERED_CELLS = 50_000


class Converter:
    """Reads each distinct cell once: columns of dates and prices repeat themselves."""

    def __init__(self, reading: Reading) -> None:
        self._reading = reading
        self._values: dict[str, object] = {"": ""}
        self._odd: set[str] = set()

    def __call__(self, cells: list[str]) -> tuple[Sequence[object], set[str]]:
        """The values, with `""` for an empty cell, and the cells among them that stayed text."""
        reading = self._reading
        if reading.kind in ("text", "unknown"):
            return cells, set()
        if (
            reading.kind == "number"
            and not reading.percent
            and (values := read_simple_column(cells, reading.mark))
        ):
            return values, set()
        if len(self._values) > _REMEMBERED_CELLS:
            self._values, self._odd = {"": ""}, set()
        distinct = set(cells)
        for cell in distinct.difference(self._values):
            value = self._read(cell)
            self._values[cell] = cell if value is None else value
            if value is None:
                self._odd.add(cell)
        return list(map(self._values.__getitem__, cells)), distinct & self._odd

    def _read(self, cell: str) -> object:
        reading = self._reading
        if reading.kind == "boolean":
            return _TRUTH.get(cell.lower())
        if reading.kind == "date":
            moment = moment_of(cell, expected=True)
            return moment and moment.read(reading.order, reading.keep_midnight)
        value = read_number(cell, reading.mark)
        if (
            value
            and reading.percent is not None
            and (form := form_of(cell))
            and form.percent != reading.percent
        ):
            return None
        return value
