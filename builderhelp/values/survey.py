"""A tally of what each column's cells could be, taken as the file streams past."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import compress
from typing import Literal, get_args

from builderhelp.access.fields import AMOUNT_IN_TEXT, CURRENCIES
from builderhelp.api.ids import is_placeholder
from builderhelp.values.columns import Hint
from builderhelp.values.dates import moment_of
from builderhelp.values.numbers import NumberForm, form_of

JOINT = "\0"  # no tidy cell holds it, so a column can be worked on as one string
_SHAPE = str.maketrans("12345678", "99999999")


def shapes_of(cells: Sequence[str]) -> list[str]:
    """Each cell with 9 for every digit but 0. Even a million amounts or ids have few shapes."""
    return JOINT.join(cells).translate(_SHAPE).split(JOINT)


DateTrait = Literal["date", "day-first", "month-first", "either order"]
Trait = NumberForm | DateTrait | Literal["boolean", "word", "code", "placeholder"]

TRUTH = {"true": True, "false": False}
_SPREADSHEET_ERROR = re.compile(r"#[A-Z/0]+[!?]?|#+|-?(?i:nan|inf|infinity)")
_CODE = re.compile(r"[0-9][0-9.-]*[A-Z][0-9A-Z.-]*|[A-Z]{1,2}[.-]?[0-9][0-9A-Z.-]*")  # 12B, 4.A, R-1
_AMOUNT = re.compile(f"{JOINT}(?:{AMOUNT_IN_TEXT})")
_SIGNS_OF_AN_AMOUNT = (*CURRENCIES, "[", "{")
_CELLS_THAT_SETTLE_TEXT = 2000
_REMEMBERED_CELLS = 50_000

CellTraits = tuple[Trait, bool | None]  # and, if the cell has a time of day, whether it stands for midnight


class Survey:
    def __init__(self, hint: Hint | None) -> None:
        self.hint = hint
        self.traits: Counter[Trait] = Counter()
        self.examples: dict[Trait, tuple[int, str]] = {}  # the first line and cell with each trait
        self.clocks: Counter[bool] = Counter()  # times of day, by whether they stand for midnight
        self.has_amount = False  # in any cell, though it be written as text
        self._traits_of: dict[str, CellTraits] = {}

    def add(self, lines: Sequence[int], text: str) -> None:
        """`text` is a column's cells as one string."""
        self.has_amount = self.has_amount or _has_amount(JOINT + text)
        if self._plainly_text() or not any(cells := text.split(JOINT)):
            return
        others = list(filter(None, cells)) if self.hint == "date" else self._add_numbers(lines, cells)
        if len(self._traits_of) > _REMEMBERED_CELLS:
            self._traits_of.clear()
        for cell in set(others).difference(self._traits_of):
            self._traits_of[cell] = _examine(cell, self.hint == "date")
        findings = list(map(self._traits_of.__getitem__, others))
        for (trait, midnight), count in Counter(findings).items():
            self.traits[trait] += count
            if midnight is not None:
                self.clocks[midnight] += count
            if trait not in self.examples:
                cell = others[findings.index((trait, midnight))]
                self.examples[trait] = lines[cells.index(cell)], cell

    def forms(self) -> Counter[NumberForm]:
        return Counter(
            {trait: count for trait, count in self.traits.items() if isinstance(trait, NumberForm)}
        )

    def dates(self) -> int:
        return sum(self.traits[trait] for trait in get_args(DateTrait))

    def _plainly_text(self) -> bool:
        text = self.traits["word"] + self.traits["code"]
        if self.hint == "identifier":
            text += sum(count for form, count in self.forms().items() if form.bare)
        return self.hint != "money" and text > max(_CELLS_THAT_SETTLE_TEXT, 0.9 * self.traits.total())

    def _add_numbers(self, lines: Sequence[int], cells: list[str]) -> list[str]:
        """Counts the numbers by their shapes, and returns the other cells."""
        shapes = shapes_of(cells)
        others = set()
        for shape, count in Counter(shapes).items():
            if form := form_of(shape):
                self.traits[form] += count
                if form not in self.examples:
                    index = shapes.index(shape)
                    self.examples[form] = lines[index], cells[index]
            elif shape:
                others.add(shape)
        return list(compress(cells, map(others.__contains__, shapes))) if others else []


def _has_amount(text: str) -> bool:
    return any(sign in text for sign in _SIGNS_OF_AN_AMOUNT) and _AMOUNT.search(text) is not None


def _examine(cell: str, date_expected: bool) -> CellTraits:
    if moment := moment_of(cell, date_expected):
        midnight = moment.midnight if moment.clock else None
        if moment.day_first and moment.month_first:
            return "date" if moment.day_first == moment.month_first else "either order", midnight
        return "day-first" if moment.day_first else "month-first", midnight
    if cell.lower() in TRUTH:
        return "boolean", None
    if is_placeholder(cell) or _SPREADSHEET_ERROR.fullmatch(cell):
        return "placeholder", None
    return form_of(cell) or ("code" if _CODE.fullmatch(cell) else "word"), None
