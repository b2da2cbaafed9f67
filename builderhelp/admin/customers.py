"""Customers, and their links to parcels."""

from collections.abc import Collection, Iterable
from datetime import date

from builderhelp.access.reach import Link
from builderhelp.admin.operator import Done, Operator
from builderhelp.admin.parcels import without_rows
from builderhelp.api import SiteError
from builderhelp.site.open_site import OpenSite
from builderhelp.store.records import directory
from builderhelp.store.records.directory import CustomerRecord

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
    return Done(f"Added the customer {customer}.", await shared_parcels(operator, links) if links else ())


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
    return Done(
        f"Linked {link.customer} to {link.parcel}.", [*unknown, *await shared_parcels(operator, [link])]
    )


async def unlink_parcel(operator: Operator, customer: str, parcel: str) -> Done:
    customer, parcel = customer.strip(), await (await operator.site()).parcel_id(parcel)
    if not await directory.unlink(operator.records, customer, parcel):
        raise SiteError(f"{customer} is not linked to {parcel}. Look at the customer's links.")
    await operator.record("unlink parcel", "", [parcel], [customer])
    return Done(f"Unlinked {customer} from {parcel}.")


async def open_holders(site: OpenSite, parcel: str) -> list[str]:
    """Those whose link has no end. A seller among them goes on seeing the home."""
    return [link.customer for link in await site.services.records.links_of_parcel(parcel) if not link.until]


async def shared_parcels(
    operator: Operator, links: Iterable[Link], together: Collection[tuple[str, str]] = ()
) -> list[str]:
    """`together` are customers and parcels that one list names, which so are no seller and buyer."""
    site, shared = await operator.site(), []
    for parcel in dict.fromkeys(link.parcel for link in links):
        holders = await open_holders(site, parcel)
        if len(holders) > 1 and not all((holder, parcel) in together for holder in holders):
            shared.append(f"{parcel} is held by {' and '.join(holders)}")
    more = f", and {len(shared) - _NOTED} more are shared" if len(shared) > _NOTED else ""
    advice = "After a sale, end the seller's link: link them again, until the day of sale."
    return [f"{'; '.join(shared[:_NOTED])}{more}. {advice}"] if shared else []
