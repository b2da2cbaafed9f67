"""The handover book: all that one customer may see of one parcel, set out for a reader in one HTML file."""

import sys
from collections.abc import Mapping, Sequence
from datetime import datetime, tzinfo
from decimal import Decimal
from pathlib import Path
from typing import Any

import jinja2
from msgspec import Struct

from builderhelp.access.fields import COST, PRICE, Field
from builderhelp.admin.operator import Operator
from builderhelp.api import NotFound, Row, Section, SiteError
from builderhelp.engine.block_format import encode, exact_values
from builderhelp.engine.calls.call import Call
from builderhelp.engine.catalog.source import IN_FORCE
from builderhelp.engine.catalog.views import SectionView
from builderhelp.engine.search.profiles import Profiles
from builderhelp.site.open_site import OpenSite
from builderhelp.store.records import directory
from builderhelp.values.addresses import OF_A_STREET, is_address, part_of
from builderhelp.values.wording import written_day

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


_NO_ONE = ""  # no grant can name this subject, so none widens the customer's reach
_PLACES = ("lot", "community", "subdivision")


class Book(Struct, frozen=True, kw_only=True):
    builder: str
    parcel_id: str
    title: str
    place: str
    owner: str | None
    made_on: str
    chapters: Sequence[Chapter]
    empty: Sequence[str]  # the titles of sections with no rows
    not_covered: Sequence[str]
    unavailable: Sequence[str]


async def make_book(operator: Operator, typed_id: str, customer_id: str, role: str) -> Book:
    """The audit trail has its record before there is a book."""
    site = await operator.site(starts_plugins=True)
    site.require_whole()  # a source that was set aside would be missing from the book without a trace
    site.require_role(role)
    if site.snapshot.roles[role].reach != "own":
        raise SiteError(f'"{role}" is not a role for customers. Give --role one whose reach is "own".')
    await directory.require_customers(operator.records, [customer_id])
    call = await site.call_as(role, [customer_id], _NO_ONE)
    try:
        book = await _gather(site, call, typed_id, customer_id)
    except NotFound:
        await operator.record_reading(
            "packet", "out of the customer's reach", call.parcels, [customer_id], denied=True
        )
        raise SiteError(
            f'{customer_id} does not hold "{typed_id}" today. `builderhelp customer list` shows the links.'
        ) from None
    await operator.record_reading("packet", f"as {role}", call.parcels, [customer_id])
    return book


async def _gather(site: OpenSite, call: Call, typed_id: str, customer_id: str) -> Book:
    parcel, customer = await call.parcel(typed_id), await call.customer(customer_id)
    sections = await parcel.sections(size=sys.maxsize) | await customer.sections(size=sys.maxsize)
    names = [name for name in {**TITLES, **sections} if name in sections]
    views, match = call.admission.catalog.sections, (await Profiles(call).of(parcel.id)).match
    fields = match.fields or {}

    def titles(status: str) -> list[str]:
        return [title_of(name) for name in names if sections[name].status == status]

    return Book(
        builder=site.settings.name,
        parcel_id=parcel.id,
        title=_address(fields) or parcel.id,
        place=", ".join(
            f"Lot {fields[key]}" if key == "lot" else fields[key] for key in _PLACES if key in fields
        ),
        owner=(match.customer_names or {}).get(customer_id),
        made_on=written_day(call.today),
        chapters=[
            chapter_of(name, sections[name], views[name], site.snapshot.timezone)
            for name in names
            if sections[name].status not in ("empty", "not_covered")
        ],
        empty=titles("empty"),
        not_covered=titles("not_covered"),
        unavailable=titles("unavailable"),
    )


def _address(fields: Mapping[str, str]) -> str:
    whole = (value for name, value in fields.items() if part_of(name) in ("address", "location"))
    parts = (
        value for part in (*OF_A_STREET, "unit") for name, value in fields.items() if part_of(name) == part
    )
    return next(whole, None) or " ".join(parts) or next(filter(is_address, fields.values()), "")


def as_html(book: Book) -> str:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template("book.html").render(book=book)
