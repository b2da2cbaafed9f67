"""Which decimal mark and which order of dates a column is written in.

What was told beats what the cells show. A lone cell never outvotes the others, and between two readings
lies a question, so that no one row turns one into the other.
"""

from collections.abc import Callable, Iterable
from typing import Literal

from msgspec import Struct

from builderhelp.api import SiteError
from builderhelp.values.dates import DateOrder, moment_of
from builderhelp.values.numbers import DecimalMark
from builderhelp.values.survey import Survey, Trait

# What a file's form says about `1.234` where none of its cells settles it.
Dialect = Literal["typed", "commas", "unknown"]

_FEW = 20  # cells are too few to speak for a column while under one in this many


class Conventions(Struct, frozen=True, kw_only=True):
    """As an option gives them, or an earlier import settled them."""

    dates: DateOrder | None = None
    decimal: DecimalMark | None = None


class FileTraits(Struct, frozen=True):
    """What a file's form says of its cells, and what its lines are called."""

    dialect: Dialect
    where: Callable[[int], str]

    def example(self, survey: Survey, trait: Trait) -> str:
        line, cell = survey.examples[trait]
        return f'"{cell}" ({self.where(line)})'


def are_strays(some: int, others: int) -> bool:
    """Whether these cells are slips, beside the others of their column."""
    return not some or (some == 1 and others > 1) or some * _FEW < others


def _votes(survey: Survey) -> dict[DecimalMark, int]:
    """Cells that can be read with only the one mark. A leading $ speaks for the point."""
    return {
        "point": survey.count(
            lambda form: form.marks == ("point",) or (form.dollars and "point" in form.marks)
        ),
        "comma": survey.count(lambda form: form.marks == ("comma",)),
    }


def mark_shown(survey: Survey, dialect: Dialect) -> DecimalMark | None:
    """The mark that a column's own cells leave in no doubt."""
    votes = _votes(survey)
    point, comma = votes["point"], votes["comma"]
    doubtful = survey.count(lambda form: form.ambiguous and not form.dollars)
    leaning = 0 if dialect == "unknown" else doubtful
    is_grouped = survey.count(lambda form: form.grouped)
    if point and are_strays(comma, point + leaning):
        is_sure = leaning or is_grouped or survey.count(lambda form: form.dollars)
        return "point" if is_sure or not are_strays(point, doubtful) else None
    # `12,13` alone may be a list, and `$4,20` a slip.
    is_sure = survey.count(
        lambda form: form.marks == ("comma",) and (form.grouped or form.percent or form.money > form.dollars)
    )
    if comma and are_strays(point + leaning, comma) and (is_sure or (dialect == "unknown" and comma > 1)):
        return (
            "comma" if (is_grouped and comma * _FEW >= doubtful) or not are_strays(comma, doubtful) else None
        )
    return None


def decimal_mark(
    survey: Survey, told: DecimalMark | None, elsewhere: set[DecimalMark], file: FileTraits
) -> DecimalMark:
    """`elsewhere` are the marks that the file's columns show."""
    shown, votes = mark_shown(survey, file.dialect), _votes(survey)
    doubtful = [form for form in survey.forms() if form.ambiguous]
    if told:
        # Coordinates, and a workbook's true numbers, have a point whatever the amounts beside them have.
        is_most = survey.count(lambda form: form.marks == (shown,)) > survey.count(
            lambda form: form.ambiguous
        )
        return shown if shown == "point" and (is_most or file.dialect == "typed") else told
    if shown:
        return shown
    point, comma = votes["point"], votes["comma"]
    if not doubtful and (point or not comma):
        return "comma" if comma > point else "point"  # the others cannot be misread, and are reported
    lone_comma = next((form for form in survey.forms() if form.marks == ("comma",)), None)
    if lone_comma and not doubtful:
        if not lone_comma.dollars and (
            elsewhere == {"comma"} or (file.dialect == "unknown" and not elsewhere)
        ):
            return "comma"
        if comma == 1:
            return "point"
    elif file.dialect != "unknown":
        is_foreign = any(form.money and not form.dollars for form in doubtful)
        if (
            "comma" not in elsewhere
            and not is_foreign
            and are_strays(comma, survey.count(lambda f: f.ambiguous))
        ):
            return "point"
    elif len(elsewhere) == 1 and not votes["comma" if "point" in elsewhere else "point"]:
        return next(iter(elsewhere))
    example = doubtful[0] if doubtful else lone_comma
    assert example is not None
    raise SiteError(
        f"{file.example(survey, example)} could have a decimal mark or a thousands mark. "
        "Add --decimal point (for 1,234.5) or --decimal comma (for 1.234,5)."
    )


def date_order(survey: Survey, told: DateOrder | None, file: FileTraits) -> DateOrder | None:
    """None where no cell has an order."""
    day_first, month_first, either = (
        survey.traits[one] for one in ("day-first", "month-first", "either order")
    )
    if told or not (day_first or month_first or either or has_packed_dates(survey)):
        return told
    if has_packed_dates(survey):
        raise SiteError(
            "some dates have five digits, which may be days that a spreadsheet counted. "
            "If they are six that have lost a leading zero, add --dates month-first or --dates day-first."
        )
    most, fewest = max(day_first, month_first), min(day_first, month_first)
    # Builders here write the month first, so one cell can bear that out, but cannot overturn it.
    if are_strays(fewest, most) and (month_first > day_first or not are_strays(day_first, either)):
        return "day-first" if day_first > month_first else "month-first"
    if fewest:
        problem = (
            f"{file.example(survey, 'day-first')} has the day first, "
            f"but {file.example(survey, 'month-first')} has the month first"
        )
    else:
        problem = f"{file.example(survey, 'either order')} could have the month or the day first"
    raise SiteError(f"{problem}. Add --dates month-first or --dates day-first.")


def has_packed_dates(survey: Survey) -> bool:
    """Whether `31524` stands among such as `121524` or `41524`, and so is 15 March."""
    short = survey.digits[5]
    return short > 0 and (survey.digits[6] * _FEW > short or survey.packable == short > 1)


def order_shown_by(cells: Iterable[object]) -> DateOrder | None:
    """The order that some dates can only be read in, if none is against it."""
    moments = (moment_of(cell, True) for cell in cells if cell and isinstance(cell, str))
    plain = [moment for moment in moments if moment and not moment.is_ambiguous]
    orders: set[DateOrder] = {"month-first" for moment in plain if moment.day_first is None}
    orders |= {"day-first" for moment in plain if moment.month_first is None}
    return orders.pop() if len(orders) == 1 else None
