"""Customers and their parcels."""

from urllib.parse import urlencode

from builderhelp.access.reach import Link
from builderhelp.api.errors import SiteError
from builderhelp.store.records import directory
from builderhelp.store.records.directory import CustomerRecord
from builderhelp.web.admin.desk import PAGE_ROWS, Desk, Done, Page
from builderhelp.web.admin.people import people_of


async def show_all(desk: Desk) -> Page:
    text, after = desk.query.text("q"), desk.query.text("after")
    found = await directory.find_customers(desk.site.store.records, text, after, PAGE_ROWS + 1)
    onward = {"q": text, "after": found[PAGE_ROWS - 1].id} if len(found) > PAGE_ROWS else None
    return Page("customers.html", {"customers": found[:PAGE_ROWS], "onward": onward})


async def add(desk: Desk) -> Done:
    site, form = desk.site, desk.form
    customer = directory.checked_id("customer id", form.text("customer"))
    if await directory.list_customers(site.store.records, customer):
        raise SiteError(
            f'There is a customer "{customer}" already. Find them in the list, or choose another id.'
        )
    parcels = [await site.parcel_id(typed, gives_reach=True) for typed in form.all("parcel")]
    links = [Link(customer, parcel) for parcel in parcels]
    await directory.link(site.store.records, links, adding={customer: form.text("name")})
    desk.record("add customer", "", parcels, [customer])
    return Done("Added the customer.", f"/admin/customer?{urlencode({'id': customer})}")


async def _customer(desk: Desk) -> CustomerRecord:
    id = desk.query.text("id")
    found = await directory.list_customers(desk.site.store.records, id)
    if not found:
        raise SiteError(f'No customer "{id}". Find them under Customers.')
    return found[0]


async def show_one(desk: Desk) -> Page:
    site, customer = desk.site, await _customer(desk)
    records = site.services.records
    # A seller whose link nobody ends goes on seeing the home.
    also_held = {
        link.parcel: [
            other.customer
            for other in await records.links_of_parcel(link.parcel)
            if other.customer != customer.id and not (other.until or link.until)
        ]
        for link in customer.links
    }
    roles = sorted(site.snapshot.roles.values(), key=lambda role: (role.reach != "own", role.name))
    return Page(
        "customer.html",
        {
            "customer": customer,
            "also_held": also_held,
            "people": await people_of(desk, customer.id),
            "roles": [role.name for role in roles if role.reach != "all"],
        },
    )


async def rename(desk: Desk) -> Done:
    customer = await _customer(desk)
    await directory.add_customers(desk.site.store.records, {customer.id: desk.form.text("name")})
    desk.record("rename customer", customers=[customer.id])
    return Done("Renamed the customer.")


async def link(desk: Desk) -> Done:
    site, form, customer = desk.site, desk.form, await _customer(desk)
    parcel = await site.parcel_id(form.text("parcel"), gives_reach=True)
    new = Link(customer.id, parcel, form.day("since"), form.day("until"))
    await directory.link(site.store.records, [new])
    desk.record("link parcel", f"until {new.until}" if new.until else "", [parcel], [customer.id])
    return Done("Saved the link.")


async def unlink(desk: Desk) -> Done:
    customer, parcel = await _customer(desk), desk.form.text("parcel")
    if not await directory.unlink(desk.site.store.records, customer.id, parcel):
        raise SiteError(f"{customer.id} is not linked to {parcel}.")
    desk.record("unlink parcel", "", [parcel], [customer.id])
    return Done("Removed the link.")
