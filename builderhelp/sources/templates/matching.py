"""Which of a file's columns are a template's fields. A wrong match may show one, so cells must agree."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import islice

from builderhelp.access.fields import PRICE
from builderhelp.api import field_name
from builderhelp.api.ids import is_placeholder
from builderhelp.sources.templates import Template, other_headings, template_named, template_names
from builderhelp.values.columns import TableColumn, fold
from builderhelp.values.dates import moment_of
from builderhelp.values.headings import holds_codes
from builderhelp.values.numbers import form_of
from builderhelp.values.terms import is_endless, is_term

PARCEL, JOB_NUMBER, CUSTOMER = "parcel", "job_number", "customer"
Samples = Mapping[TableColumn, Sequence[str]]  # each column, with its first cells that are not empty

_OF_A_BILL = {"vendor", "supplier", "subcontractor", "payee", "bill", "po"}
_SAMPLE_CELLS = 200
_SHORT_FOR = {
    short: full
    for full, *shorts in map(
        str.split,
        [
            "number no num nbr nr",
            "date dt",
            "years yrs yr year",
            "months mos mo mths month",
            "description desc descr",
            "address addr",
            "manufacturer mfr mfg manuf",
            "amount amt",
            "customer cust",
            "estimated est",
            "projected proj",
            "scheduled sched",
            "actual act",
            "expiration exp expire",
            "phone ph tel",
            "subdivision subdiv",
            "color colour",
            "license lic licence",
            "approved appr apprvd",
            "effective eff",
            "through thru",
            "inspection insp",
            "construction const constr",
            "warranty warr wty",
            "completed compl",
            "selection sel",
            "equipment equip, built blt, total tot, living lvg, physical phy",
        ],
    )
    for short in shorts
}


def samples_of(columns: Sequence[TableColumn], cells: Sequence[Sequence[str]]) -> Samples:
    """`cells` are those of the first rows, by column."""
    return {
        column: list(islice(filter(None, own), _SAMPLE_CELLS))
        for column, own in zip(columns, cells or [()] * len(columns), strict=True)
    }


@lru_cache(maxsize=10_000)
def _words(heading: str) -> frozenset[str]:
    words = field_name(heading.replace("#", " number ")).split("_")
    return frozenset(_SHORT_FOR.get(word, word) for word in words) - {"of", "the", "on", "in", "s"}


def headed_like(headings: Sequence[str], columns: Sequence[TableColumn]) -> list[TableColumn]:
    """Those with one of the headings, in the order of the headings."""
    found = (
        column
        for heading in headings
        for column in columns
        if fold(column.heading) == fold(heading) or _words(column.heading) == _words(heading)
    )
    return list(dict.fromkeys(found))


def key_columns(key: str, columns: Sequence[TableColumn]) -> list[TableColumn]:
    """Those that may hold the parcel, the job or the customer, the likeliest first."""
    return headed_like([key, *other_headings("keys")[key]], columns)


@cache
def headings_of(name: str) -> dict[str, list[str]]:
    """Of each of a template's fields, but the parcel and the customer. Its own name is the first."""
    template, shown, within = (
        template_named(name),
        other_headings("open", name),
        other_headings("within", name),
    )
    return {
        field: [field, *shown.get(field, ()), *within.get(field, ())]
        for field in template.labels
        if field not in (PARCEL, CUSTOMER)
    }


def likely_headings(template: Template) -> set[str]:
    """Folded, to find the header by."""
    tables = (headings_of(template.name), other_headings("keys"))
    return {fold(one) for table in tables for field, others in table.items() for one in (field, *others)}


def match_fields(template: Template, samples: Samples, taken: Mapping[str, object]) -> dict[str, TableColumn]:
    """For the fields that are not `taken`, each with a column of its own."""
    matched: dict[str, TableColumn] = {}
    candidates = sorted(_candidates(template, samples), key=lambda candidate: candidate[0])
    for _, field, column in candidates:
        if field not in matched and field not in taken and column not in matched.values():
            matched[field] = column
    return matched


def _candidates(template: Template, samples: Samples) -> Iterator[tuple[tuple[int, int], str, TableColumn]]:
    about = _words(" ".join(other_headings("within", template.name).get("about", ())))
    for field, headings in headings_of(template.name).items():
        kind = template.kinds.get(field, "text")
        idle = {"date" if kind == "date" else "name"}
        spelt = [(fold(heading), _words(heading)) for heading in headings]
        for column, cells in samples.items():
            folded, words = fold(column.heading), _words(column.heading)
            if "#" in column.heading and not holds_codes(field):
                continue
            if folded == spelt[0][0]:
                if template.labels[field] != PRICE or _is_surely_the_buyers(template, column, list(samples)):
                    yield (0, 0), field, column
            elif template.labels[field] != PRICE:  # under any other heading, it may be what the builder pays
                ranks = [
                    (1 if folded == other or words == others else 2, place)
                    for place, (other, others) in enumerate(spelt)
                    if folded == other
                    or any(words - less == others - less != set() for less in (idle, idle | about))
                ]
                if ranks and _cells_agree(field, kind, cells):
                    yield min(ranks), field, column


def _is_surely_the_buyers(template: Template, column: TableColumn, columns: Sequence[TableColumn]) -> bool:
    """Of two under one heading, either may be the cost. And a vendor's bills have an `Amount` too."""
    of_bills = template.name == "draws" and any(_OF_A_BILL & _words(one.heading) for one in columns)
    return not of_bills and sum(fold(one.heading) == fold(column.heading) for one in columns) == 1


def _cells_agree(field: str, kind: str, cells: Sequence[str]) -> bool:
    cells = [cell for cell in cells if not is_placeholder(cell) and not is_endless(cell)]
    forms = list(map(form_of, cells))
    if kind == "date":
        fitting = sum(moment_of(cell, True) is not None for cell in cells)
    elif kind == "number":
        fitting = sum(bool(form) or is_term(cell) for cell, form in zip(cells, forms, strict=True))
    else:
        is_code = holds_codes(field)
        fitting = sum(
            (form.bare or cell.endswith(".0")) and is_code if form else not moment_of(cell, False)
            for cell, form in zip(cells, forms, strict=True)
        )
    return fitting * 2 >= len(cells)


def best_template(samples: Samples) -> str | None:
    """The one that most of the columns suit, if enough do."""
    scores = {}
    for name in template_names():
        matched, fields = len(match_fields(template_named(name), samples, {})), len(headings_of(name))
        if matched >= 3 or (matched == 2 and fields <= 4):
            scores[name] = matched, matched / fields
    return max(scores, key=scores.__getitem__, default=None)
