"""Customers, and their links to parcels."""

from collections.abc import Iterable, Mapping
from datetime import date
from pathlib import Path

from builderhelp.access.reach import Link
from builderhelp.admin.operator import Done, Operator
from builderhelp.admin.parcels import without_rows
from builderhelp.api import SiteError
from builderhelp.site.open_site import OpenSite
from builderhelp.store.records import directory
from builderhelp.store.records.directory import CustomerRecord
from builderhelp.values.dates import DateOrder

_NOTED = 5


async def require_customer(operator: Operator, customer: str) -> CustomerRecord:
    await directory.require_customers(operator.records, [customer.strip()])
    return (await directory.list_customers(operator.records, customer.strip()))[0]


async def add_customer(
    operator: Operator, customer: str, name: str | None, parcel: str | None = None
) -> Done:
    customer = directory.checked_id("customer id", customer)
    if await directory.list_customers(operator.records, customer):
        raise SiteError(f'There is a customer "{customer}" already. Rename them, or choose another id.')
    parcels = [await (await operator.site()).parcel_id(parcel, gives_reach=True)] if parcel else []
    links = [Link(customer, one) for one in parcels]
    if links:
        await directory.link(operator.records, links, adding={customer: name})
    else:  # no one's reach changes, so no worker need admit its callers again
        await directory.add_customers(operator.records, {customer: name})
    await operator.record("add customer", "", parcels, [customer])
    return Done(f"Added the customer {customer}.", await _notes_on(operator, links) if links else ())


async def rename_customer(operator: Operator, customer: str, name: str) -> Done:
    customer = (await require_customer(operator, customer)).id
    if not name.strip():
        raise SiteError(f"Give {customer} a name.")
    await directory.add_customers(operator.records, {customer: name})
    await operator.record("rename customer", customers=[customer])
    return Done(f"Renamed the customer {customer}.")


async def link_parcel(
    operator: Operator, customer: str, parcel: str, since: date | None, until: date | None
) -> Done:
    site = await operator.site()
    link = Link(customer.strip(), await site.parcel_id(parcel, gives_reach=True), since, until)
    unknown = await without_rows(site, [link.parcel])
    await directory.link(operator.records, [link])
    dates = " ".join(f"{word} {day}" for word, day in (("from", since), ("until", until)) if day)
    await operator.record("link parcel", dates, [link.parcel], [link.customer])
    return Done(f"Linked {link.customer} to {link.parcel}.", [*unknown, *await _notes_on(operator, [link])])


async def unlink_parcel(operator: Operator, customer: str, parcel: str) -> Done:
    customer, parcel = customer.strip(), await (await operator.site()).parcel_id(parcel)
    if not await directory.unlink(operator.records, customer, parcel):
        raise SiteError(f"{customer} is not linked to {parcel}. Look at the customer's links.")
    await operator.record("unlink parcel", "", [parcel], [customer])
    return Done(f"Unlinked {customer} from {parcel}.")


async def import_customers(
    operator: Operator,
    file: Path,
    headings: Mapping[str, str | None],
    jurisdiction: str | None,
    dates: DateOrder | None,
    sheet: str | None,
) -> Done:
    from builderhelp.importer.customer_list import read_customer_list  # brings the spreadsheet readers

    listed = await read_customer_list(await operator.site(), file, headings, jurisdiction, dates, sheet)
    await directory.link(operator.records, listed.links, adding=listed.names)
    await operator.record(
        "import customers", file.name, [link.parcel for link in listed.links], [*listed.names]
    )
    notes = await _notes_on(operator, listed.links)
    if unknown := listed.without_rows:
        some = ", ".join(unknown[:_NOTED])
        notes.insert(0, f"No imported source has a row yet for {len(unknown)} of the parcels: {some}.")
    return Done(
        f"Took in {len(listed.names):,} customers and {len(listed.links):,} links from {file.name}.", notes
    )


async def open_holders(site: OpenSite, parcel: str) -> list[str]:
    """Those whose link has no end. A seller among them goes on seeing the home."""
    return [link.customer for link in await site.services.records.links_of_parcel(parcel) if not link.until]


async def _notes_on(operator: Operator, links: Iterable[Link]) -> list[str]:
    site, shared = await operator.site(), []
    for parcel in dict.fromkeys(link.parcel for link in links):
        if len(holders := await open_holders(site, parcel)) > 1:
            shared.append(f"{parcel} is held by {' and '.join(holders)}")
    more = f", and {len(shared) - _NOTED} more are shared" if len(shared) > _NOTED else ""
    advice = "After a sale, end the seller's link: link them again, until the day of sale."
    return [f"{'; '.join(shared[:_NOTED])}{more}. {advice}"] if shared else []
