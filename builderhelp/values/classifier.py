"""What a column holds and who it is likely to be for, decided alike for a file and for a back end.

A column is what most of its cells are. Only a live column that no one has typed is judged cell by cell.
"""

import re
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Literal

from msgspec import Struct

from builderhelp.access.fields import PERSONAL
from builderhelp.api import Kind, SiteError
from builderhelp.api.offers import OPEN
from builderhelp.values.columns import Hint, TableColumn, hint_of, is_amount
from builderhelp.values.dates import DateOrder, moment_of
from builderhelp.values.numbers import DecimalMark, form_of
from builderhelp.values.survey import Survey, Trait

# What a file's form says about `1.234` where none of its cells settles it.
Dialect = Literal["typed", "commas", "unknown"]


_PERSONAL = re.compile(
    r"owner|applicant|buyer|seller|grant(or|ee)|taxpayer|contact|phone|mobile|mail|ssn|(customer|first|last)_?name"
)
_STRAY = 20  # cells against the rest of their column are typing errors while under one in this many


class Conventions(Struct, frozen=True, kw_only=True):
    """What to assume where a column's own cells do not tell."""

    dates: DateOrder | None = None
    decimal: DecimalMark | None = None


class Reading(Struct, frozen=True):
    """How to read a column."""

    kind: Kind
    mark: DecimalMark = "point"
    percent: bool | None = None  # set where percentages and plain numbers mix: which of them are read
    order: DateOrder | None = None  # without one, a date that could be read either way stays as written
    keep_midnight: bool = False
    # For `kind_of_cell`:
    hint: Hint | None = None
    is_public: bool = False  # whether it is of the public record, where a number need be no cost


class FileTraits(Struct, frozen=True):
    """What a file's form says of its cells, and what its lines are called."""

    dialect: Dialect
    unit: str


def decide(
    surveys: Mapping[TableColumn, Survey],
    kinds: Mapping[TableColumn, Kind],
    told: Conventions,
    file: FileTraits,
) -> dict[TableColumn, Reading]:
    """Raises `SiteError` where the file could mean two things."""
    shown = {mark for column, kind in kinds.items() if kind == "number" for mark in _marks(surveys[column])}
    readings = {}
    for column, survey in surveys.items():
        kind = kinds[column]
        try:
            if kind == "number":
                reading = Reading(kind, _decimal_mark(survey, told.decimal, shown, file), _percent(survey))
            elif kind == "date":
                reading = Reading(
                    kind, order=_date_order(survey, told.dates, file), keep_midnight=_timed(survey)
                )
            else:
                reading = Reading(kind)
        except SiteError as error:
            raise SiteError(f'in the column "{column.heading or column.field}", {error}') from None
        readings[column] = reading
    return readings


def kind_of_column(column: TableColumn, survey: Survey, was_number: bool = False) -> Kind:
    """Unlabelled text shows to every role. In a field of unknown kind, an amount shows only as a cost."""
    kind = _kind_of_most(survey, was_number)
    if kind not in ("text", "unknown"):
        return kind
    return "number" if is_amount(column.field) else "unknown" if survey.has_amount else kind


def _kind_of_most(survey: Survey, was_number: bool) -> Kind:
    """Blanks, `TBD` and `#N/A` have no vote."""
    traits, forms, dates = survey.traits, survey.forms(), survey.dates()
    voters = traits.total() - traits["placeholder"]
    if not voters:
        return "number" if was_number else "unknown"
    if dates * 2 > voters or (survey.hint == "date" and dates * 2 == voters):
        return "date"
    if traits["boolean"] * 2 > voters:
        return "boolean"
    # However untidy, money must not pass for text: an unlabelled number is hidden, and text is not.
    money = sum(count for form, count in forms.items() if form.money)
    if money * 2 >= voters or (forms and survey.hint == "money"):
        return "number"
    if survey.hint == "identifier" and not money:
        return "text"
    if traits["code"] > max(2, voters / 100) and not (money or was_number):
        return "text"
    padded = sum(count for form, count in forms.items() if form.padded)
    are_bare = all(form.bare for form in forms)
    if padded and (are_bare or (padded > 1 and not was_number)):
        return "text"
    return "number" if was_number or forms.total() * 2 > voters else "text"


def kind_of_cell(cell: str, hint: Hint | None, is_public: bool) -> Kind:
    """What is written as money is a number, even under `Lot`. So are digits that could be a cost."""
    if form := form_of(cell):
        could_be_cost = not form.padded and hint != "identifier" and (hint == "money" or not is_public)
        return "number" if form.money or could_be_cost else "text"
    return "date" if hint != "identifier" and moment_of(cell, hint == "date") else "text"


def kind_as_stated(column: TableColumn, stated: Kind) -> Kind:
    """What a back end's own type and a column's name settle, before any cell is seen."""
    if stated in ("date", "boolean"):
        return stated
    if hint_of(column.heading, column.field) == "identifier":
        return "unknown"
    return "number" if stated == "number" or is_amount(column.field) else "unknown"


def proposed_labels(kinds: Mapping[str, str], is_public: bool) -> dict[str, str]:
    """For fields that are served for the first time. A number keeps counting as a cost, which hides more."""
    return {
        field: PERSONAL
        for field, kind in kinds.items()
        if _PERSONAL.search(field) and (is_public or kind != "number")
    }


def ordering_date(kinds: Mapping[str, Kind], labels: Mapping[str, str]) -> str | None:
    """The field that orders a parcel's rows. One that a role cannot see would show through the order."""
    return next(
        (name for name, kind in kinds.items() if kind == "date" and labels.get(name, OPEN) == OPEN), None
    )


def _marks(survey: Survey) -> Counter[DecimalMark]:
    """How many cells can be read with only the one decimal mark."""
    marks: Counter[DecimalMark] = Counter()
    for form, count in survey.forms().items():
        if len(form.marks) == 1:
            marks[form.marks[0]] += count
    return marks


def _decimal_mark(
    survey: Survey, told: DecimalMark | None, shown: set[DecimalMark], file: FileTraits
) -> DecimalMark:
    marks = _marks(survey)
    doubtful = [form for form in survey.forms() if form.ambiguous]
    likeliest = max(marks, key=lambda mark: (marks[mark], mark == (told or "point")), default=None)
    if not doubtful:
        return likeliest or "point"
    if likeliest and (marks.total() - marks[likeliest]) * _STRAY < marks.total():
        # A workbook's true numbers arrive with a point, whatever its text cells use.
        if likeliest == "point" or file.dialect != "typed":
            return likeliest
    elif not told and not marks:
        if all(form.dollars for form in doubtful) and "comma" not in shown:
            return "point"
        if file.dialect != "typed" and len(shown) == 1:
            return next(iter(shown))
        if file.dialect != "unknown" and not any(form.money for form in doubtful):
            return "point"
    if told:
        return told
    raise SiteError(
        f"{_example(survey, doubtful[0], file)} could have a decimal mark or a thousands mark. "
        "Add --decimal point (for 1,234.5) or --decimal comma (for 1.234,5)."
    )


def _percent(survey: Survey) -> bool | None:
    """Beside `50%`, a plain `75` may or may not be a percentage, so the rarer spelling stays text."""
    forms = survey.forms()
    percentages = sum(count for form, count in forms.items() if form.percent)
    return None if percentages in (0, forms.total()) else percentages * 2 >= forms.total()


def _date_order(survey: Survey, told: DateOrder | None, file: FileTraits) -> DateOrder:
    day_first, month_first = survey.traits["day-first"], survey.traits["month-first"]
    if day_first > month_first * _STRAY:
        return "day-first"
    if month_first > day_first * _STRAY:
        return "month-first"
    if told:
        return told
    if day_first:
        problem = (
            f"{_example(survey, 'day-first', file)} has the day first, "
            f"but {_example(survey, 'month-first', file)} has the month first"
        )
    elif survey.traits["either order"]:
        problem = f"{_example(survey, 'either order', file)} could have the month or the day first"
    else:
        return "month-first"
    raise SiteError(f"{problem}. Add --dates month-first or --dates day-first.")


def _timed(survey: Survey) -> bool:
    return survey.clocks[False] > survey.clocks[True]


def _example(survey: Survey, trait: Trait, file: FileTraits) -> str:
    line, cell = survey.examples[trait]
    return f'"{cell}" ({file.unit} {line})'


def order_shown_by(cells: Iterable[object]) -> DateOrder | None:
    """The order that some dates can only be read in, if none is against it."""
    moments = [one for cell in cells if cell and isinstance(cell, str) and (one := moment_of(cell, True))]
    orders: set[DateOrder] = {"month-first" for moment in moments if moment.day_first is None}
    orders |= {"day-first" for moment in moments if moment.month_first is None}
    return orders.pop() if len(orders) == 1 else None


def mark_shown_by(surveys: Iterable[Survey]) -> DecimalMark:
    """The decimal mark that most of these columns' numbers can only be read with."""
    marks = sum(map(_marks, surveys), Counter[DecimalMark]())
    return "comma" if marks["comma"] > marks["point"] else "point"
