"""Sets a section out for a reader: headings, dates and amounts as people write them."""

from collections.abc import Sequence
from datetime import datetime, tzinfo
from decimal import Decimal
from typing import Any

from msgspec import Struct

from builderhelp.access.fields import COST, PRICE, Field
from builderhelp.api.results import Row, Section
from builderhelp.engine.encoding import encode, exact_values
from builderhelp.engine.plans import SectionView
from builderhelp.engine.refining import IN_FORCE
from builderhelp.engine.wording import written_day

# In the order in which an owner needs them. Any other section follows, under its own name.
TITLES = {
    "job": "Your home",
    "contacts": "Whom to call",
    "warranties": "Warranties",
    "equipment": "Equipment",
    "maintenance": "Upkeep",
    "selections": "Colors and finishes",
    "documents": "Documents",
    "trades": "Who built it",
    "claims": "Warranty claims",
    "punch_list": "Punch list",
    "schedule": "Schedule",
    "change_orders": "Change orders",
    "draws": "Loan draws",
    "lien_waivers": "Lien waivers",
    "permits": "Permits",
    "inspections": "Inspections",
    "property": "The parcel",
    "sales": "Transfers",
    "zoning": "Zoning",
    "flood": "Flood zone",
}
_FOR_AGENTS = {
    "documents": ("uri", "mime_type", "size"),
    "punch_list": ("project_id", "todo_id", "version"),
}
_MAX_TABLE_COLUMNS = 9  # more do not fit across a page
_UNBROKEN_TEXT = 14  # a code or a phone number stays on one line


class Cell(Struct, frozen=True):
    text: str
    style: str = ""


class Chapter(Struct, frozen=True, kw_only=True):
    name: str
    title: str
    headings: Sequence[Cell]
    rows: Sequence[Sequence[Cell]]
    totals: Sequence[Cell]  # none, or one under each heading
    source: str
    as_of: str
    warning: str | None

    @property
    def is_table(self) -> bool:
        return len(self.rows) > 1 and len(self.headings) <= _MAX_TABLE_COLUMNS


def title_of(name: str) -> str:
    return TITLES.get(name) or _heading(name)


def chapter_of(name: str, section: Section, view: SectionView, zone: tzinfo) -> Chapter:
    rows: list[Row] = exact_values(section.rows)
    known = {field.name: field for field in view.fields}
    unprinted = {*_FOR_AGENTS.get(name, ()), *(source.source.customer_field for source in view.sources)}
    filled = dict.fromkeys(key for row in rows for key, value in row.items() if value is not None)
    fields = [
        known.get(key) or Field(key) for key in {**known, **filled} if key in filled and key not in unprinted
    ]
    cells = [[_cell(field, row.get(field.name), zone) for field in fields] for row in rows]
    sums = section.sums if len(rows) > 1 else None
    return Chapter(
        name=name,
        title=title_of(name),
        headings=[
            Cell(_heading(field.name), "number" if any(row[at].style == "number" for row in cells) else "")
            for at, field in enumerate(fields)
        ],
        rows=cells,
        totals=[_cell(field, sums.get(field.name), zone) for field in fields] if sums else [],
        source=section.source,
        as_of=written_day(datetime.fromisoformat(section.as_of).astimezone(zone)),
        warning=_warning(section),
    )


def _warning(section: Section) -> str | None:
    if section.status == "unavailable":
        return f"Records may be missing here, since a source could not be read. {section.reason or ''}"
    return section.reason


def _heading(name: str) -> str:
    return name.replace("_", " ").capitalize()


def _cell(field: Field, value: Any, zone: tzinfo) -> Cell:
    if value is None:
        return Cell("")
    if isinstance(value, bool):
        if field is IN_FORCE:
            return Cell("In force", "good") if value else Cell("Ended", "past")
        return Cell("Yes" if value else "No")
    if isinstance(value, int | Decimal):
        return Cell(_number(field, Decimal(value)), "number")
    if not isinstance(value, str):
        return Cell(encode(value).decode())
    if field.kind == "date":
        try:
            moment = datetime.fromisoformat(value)
            moment = moment.astimezone(zone) if moment.tzinfo else moment
            return Cell(written_day(moment) + (f", {moment:%H:%M}" if ":" in value else ""), "short")
        except ValueError:
            pass  # an odd cell is shown as it is
    if " " not in value and len(value) <= _UNBROKEN_TEXT:
        return Cell(value, "short")
    return Cell(value, "long" if max(map(len, value.split()), default=0) > 2 * _UNBROKEN_TEXT else "")


def _number(field: Field, value: Decimal) -> str:
    """No digit is rounded away, and no currency is assumed."""
    if field.label in (PRICE, COST) and value == round(value, 2):
        return f"{value:,.2f}"
    # A year, or a number that names something, reads wrongly with a comma.
    return f"{value:,f}" if abs(value) >= 10_000 else f"{value:f}"
