"""Deciding how each column is read, or refusing where the file could mean two things."""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from msgspec import Struct

from builderhelp.access.fields import FieldKind
from builderhelp.api.errors import SiteError
from builderhelp.importer.formats.grid import Column, Grid
from builderhelp.sources.live.cells import is_amount
from builderhelp.values.dates import DateOrder, moment_of
from builderhelp.values.numbers import DecimalMark
from builderhelp.values.survey import Survey, Trait

_STRAY = 20  # cells against the rest of their column are typing errors while under one in this many


class Conventions(Struct, frozen=True, kw_only=True):
    """What to assume where a column's own cells do not tell."""

    dates: DateOrder | None = None
    decimal: DecimalMark | None = None


class Reading(Struct, frozen=True):
    kind: FieldKind
    mark: DecimalMark = "point"
    percent: bool | None = None  # set where percentages and plain numbers mix: which of them are read
    order: DateOrder = "month-first"
    keep_midnight: bool = False


def decide(
    surveys: Mapping[Column, Survey],
    declared: Mapping[str, FieldKind],
    conventions: Conventions,
    grid: Grid,
    numbers_before: Collection[str] = (),
) -> dict[Column, Reading]:
    kinds = {
        column: declared.get(column.field)
        or _guarded(kind_of(survey, column.field in numbers_before), column, survey)
        for column, survey in surveys.items()
    }
    shown = {mark for column, kind in kinds.items() if kind == "number" for mark in _marks(surveys[column])}
    readings = {}
    for column, survey in surveys.items():
        try:
            if kinds[column] == "number":
                mark = _decimal_mark(survey, conventions.decimal, shown, grid)
                readings[column] = Reading("number", mark=mark, percent=_percent(survey))
            elif kinds[column] == "date":
                order = _date_order(survey, conventions.dates, grid)
                readings[column] = Reading("date", order=order, keep_midnight=_timed(survey))
            else:
                readings[column] = Reading(kinds[column])
        except SiteError as error:
            raise SiteError(f'in the column "{column.heading or column.field}", {error}') from None
    return readings


def _guarded(kind: FieldKind, column: Column, survey: Survey) -> FieldKind:
    """Unlabelled text shows to every role. In a field of unknown kind, an amount shows only as a cost."""
    if kind != "text":
        return kind
    return "number" if is_amount(column.field) else "unknown" if survey.has_amount else kind


def kind_of(survey: Survey, was_number: bool) -> FieldKind:
    """What most of the cells are. Blanks, `TBD` and `#N/A` have no vote."""
    traits, forms = survey.traits, survey.forms()
    voters = traits.total() - traits["placeholder"]
    if not voters:
        return "number" if was_number else "unknown"
    dates = traits["date"] + traits["day-first"] + traits["month-first"] + traits["either order"]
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


def _marks(survey: Survey) -> Counter[DecimalMark]:
    """How many cells can be read with only the one decimal mark."""
    marks: Counter[DecimalMark] = Counter()
    for form, count in survey.forms().items():
        if len(form.marks) == 1:
            marks[form.marks[0]] += count
    return marks


def _decimal_mark(
    survey: Survey, told: DecimalMark | None, shown: set[DecimalMark], grid: Grid
) -> DecimalMark:
    marks = _marks(survey)
    doubtful = [form for form in survey.forms() if form.ambiguous]
    likeliest = max(marks, key=lambda mark: (marks[mark], mark == (told or "point")), default=None)
    if not doubtful:
        return likeliest or "point"
    if likeliest and (marks.total() - marks[likeliest]) * _STRAY < marks.total():
        # A workbook's true numbers arrive with a point, whatever its text cells use.
        if likeliest == "point" or grid.dialect != "typed":
            return likeliest
    elif not told and not marks:
        if all(form.dollars for form in doubtful) and "comma" not in shown:
            return "point"
        if grid.dialect != "typed" and len(shown) == 1:
            return next(iter(shown))
        if grid.dialect != "unknown" and not any(form.money for form in doubtful):
            return "point"
    if told:
        return told
    raise SiteError(
        f"{_example(survey, doubtful[0], grid)} could have a decimal mark or a thousands mark. "
        "Add --decimal point (for 1,234.5) or --decimal comma (for 1.234,5)."
    )


def _percent(survey: Survey) -> bool | None:
    """Beside `50%`, a plain `75` may or may not be a percentage, so the rarer spelling stays text."""
    forms = survey.forms()
    percentages = sum(count for form, count in forms.items() if form.percent)
    return None if percentages in (0, forms.total()) else percentages * 2 >= forms.total()


def _date_order(survey: Survey, told: DateOrder | None, grid: Grid) -> DateOrder:
    day_first, month_first = survey.traits["day-first"], survey.traits["month-first"]
    if day_first > month_first * _STRAY:
        return "day-first"
    if month_first > day_first * _STRAY:
        return "month-first"
    if told:
        return told
    if day_first:
        problem = (
            f"{_example(survey, 'day-first', grid)} has the day first, "
            f"but {_example(survey, 'month-first', grid)} has the month first"
        )
    elif survey.traits["either order"]:
        problem = f"{_example(survey, 'either order', grid)} could have the month or the day first"
    else:
        return "month-first"
    raise SiteError(f"{problem}. Add --dates month-first or --dates day-first.")


def _timed(survey: Survey) -> bool:
    return survey.clocks[False] > survey.clocks[True]


def _example(survey: Survey, trait: Trait, grid: Grid) -> str:
    line, cell = survey.examples[trait]
    return f'"{cell}" ({grid.place} {line})'


def order_shown_by(cells: Iterable[object]) -> DateOrder | None:
    """The order that some dates can only be read in, if none is against it."""
    moments = [one for cell in cells if cell and isinstance(cell, str) and (one := moment_of(cell, True))]
    orders: set[DateOrder] = {"month-first" for moment in moments if moment.day_first is None}
    orders |= {"day-first" for moment in moments if moment.month_first is None}
    return orders.pop() if len(orders) == 1 else None
