"""The handover book: all that one customer may see of one parcel, set out for a reader in one HTML file."""

import asyncio
import re
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct

from builderhelp.admin.operator import Operator
from builderhelp.api import NotFound, SiteError
from builderhelp.engine.calls.handles import BoundCustomer, BoundParcel
from builderhelp.presentation.home import Home
from builderhelp.presentation.markup import render
from builderhelp.store.records import directory

_NO_ONE = ""  # no grant can name this subject, so none widens the customer's reach


class Book(Struct, frozen=True, kw_only=True):
    html: str
    file_name: str
    unavailable: list[str]  # the titles of the sections that could not be read


async def make_book(operator: Operator, typed_id: str, customer_id: str, role: str) -> Book:
    """The audit trail has its record before there is a book."""
    site = await operator.site(starts_plugins=True)
    site.require_whole()  # a source that was set aside would be missing from the book without a trace
    site.require_role(role)
    if site.snapshot.roles[role].reach != "own":
        raise SiteError(f'"{role}" is not a role for customers. Choose one whose reach is "own".')
    await directory.require_customers(operator.records, [customer_id])
    call = await site.call_as(role, [customer_id], _NO_ONE)
    try:
        book = await book_of(
            site.settings.name, await call.parcel(typed_id), [await call.customer(customer_id)]
        )
    except NotFound:
        await operator.record_reading(
            "packet", "out of the customer's reach", call.parcels, [customer_id], denied=True
        )
        raise SiteError(f'{customer_id} does not hold "{typed_id}" today. Check their links.') from None
    finally:
        call.is_open = False
    await operator.record_reading("packet", f"as {role}", call.parcels, [customer_id])
    return book


async def book_of(builder: str, parcel: BoundParcel, customers: Iterable[BoundCustomer]) -> Book:
    """As the handles' caller sees the home. A copy that is not a customer's says so on its cover."""
    customers, role = list(customers), parcel.call.admission.role
    home: Home = await parcel.home(None, *customers)
    copy_of = None if role.reach == "own" else role.name
    html = await asyncio.to_thread(
        render, Path(__file__).with_name("book.html"), home=home, builder=builder, copy_of=copy_of
    )
    whose = copy_of or "-".join(customer.id for customer in customers)
    name = re.sub(r"[^\w.-]", "-", f"handover-{parcel.id}-{whose}".rstrip("-"))[:200]
    return Book(html=html, file_name=f"{name}.html", unavailable=home.titles("unavailable"))
