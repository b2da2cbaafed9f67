"""Gathers all that one customer may see of one parcel, and binds it as one HTML file."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import jinja2
from msgspec import Struct

from builderhelp.api.errors import NotFound, SiteError
from builderhelp.api.hooks import CallRecord
from builderhelp.cli.book.chapters import TITLES, Chapter, chapter_of, title_of
from builderhelp.engine.call import Call
from builderhelp.engine.search.profiles import Profiles
from builderhelp.engine.wording import written_day
from builderhelp.loading.open_site import LOCAL_CLIENT, OpenSite
from builderhelp.store import audit, directory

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


async def make_book(site: OpenSite, typed_id: str, customer_id: str, role: str) -> Book:
    """The audit trail has its record before there is a book."""
    site.require_role(role)
    if site.snapshot.roles[role].reach != "own":
        raise SiteError(f'"{role}" is not a role for customers. Give --role one whose reach is "own".')
    await directory.require_customers(site.store.records, [customer_id])
    call = await site.call_as(role, [customer_id], _NO_ONE)
    try:
        book = await _gather(site, call, typed_id, customer_id)
    except NotFound:
        await _record(site, call, customer_id, audit.DENIED, "out of the customer's reach")
        raise SiteError(
            f'{customer_id} does not hold "{typed_id}" today. `builderhelp customer list` shows the links.'
        ) from None
    await _record(site, call, customer_id, audit.ALLOWED, "within reach")
    return book


async def _record(site: OpenSite, call: Call, customer_id: str, decision: str, reason: str) -> None:
    who = ("operator", LOCAL_CLIENT, call.caller.role)
    record = CallRecord(call.now, *who, "command", "packet", call.parcels, [customer_id], decision, reason)
    await audit.append(site.store.activity, [record])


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
    whole = (value for name, value in fields.items() if "addr" in name)
    parts = (value for name, value in fields.items() if name.startswith(("st", "house", "unit")))
    return next(whole, None) or " ".join(parts)


def as_html(book: Book) -> str:
    pages = jinja2.Environment(
        loader=jinja2.FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return pages.get_template("book.html").render(book=book)
