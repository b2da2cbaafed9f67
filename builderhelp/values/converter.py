"""Turning a column of text into its values. A cell that does not fit stays as it was written."""

import re
from collections.abc import Sequence

import msgspec

from builderhelp.importer.formats.table import JOINT
from builderhelp.values.classifier import Reading
from builderhelp.values.dates import moment_of
from builderhelp.values.numbers import DecimalMark, form_of, read_number
from builderhelp.values.survey import TRUTH

_TRUTH = TRUTH | {"yes": True, "no": False, "y": True, "n": False, "1": True, "0": False}
_REMEMBERED_CELLS = 50_000
_SWAP_MARKS = str.maketrans(",.", ".,")
_SIMPLE_COLUMN = re.compile(
    r"(?:(?:-?\$?(?:0|[1-9](?:[0-9]{0,2}(?:,[0-9]{3}){1,2}|[0-9]{0,8}+))(?:\.[0-9]{1,6}+)?+)?+\0)*+"
)
_ZERO_FRACTION = re.compile(r"\.0+\0")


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


def read_simple_column(cells: list[str], mark: DecimalMark) -> list[object] | None:
    """A whole column at once, if each cell is empty or as plain as `-$1,234.50`. Most are."""
    text = JOINT.join(cells) + JOINT
    if mark == "comma":
        text = text.translate(_SWAP_MARKS)
    if not _SIMPLE_COLUMN.fullmatch(text):
        return None
    text = JOINT + _ZERO_FRACTION.sub(JOINT, text.replace("$", "").replace(",", ""))
    for _ in range(2):  # one pass misses every second cell of a run of empty ones
        text = text.replace(JOINT * 2, f'{JOINT}""{JOINT}')
    return msgspec.json.decode(f"[{text[1:-1].replace(JOINT, ',')}]", type=list[object])
