"""Customers, and their links to parcels."""

from collections.abc import Collection, Iterable
from datetime import date

from builderhelp.access.reach import Link, heirs_of
from builderhelp.admin.near_matches import new_customer_notes, parcel_to_reach
from builderhelp.admin.operator import Done, Operator, Question
from builderhelp.admin.owners_sight import inherited_sections
from builderhelp.api import SiteError
from builderhelp.site.open_site import OpenSite
from builderhelp.store.records import directory
from builderhelp.store.records.directory import CustomerRecord
from builderhelp.values.wording import some_of, written_day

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
    notes, parcels = await new_customer_notes(operator, customer), []
    if parcel:
        stored, doubts = await parcel_to_reach(operator, parcel)
        notes, parcels = notes + doubts, [stored]
    links = [Link(customer, one) for one in parcels]
    if links:
        await directory.link(operator.records, links, adding={customer: name})
    else:  # no one's reach changes, so no worker need admit its callers again
        await directory.add_customers(operator.records, {customer: name})
    await operator.record("add customer", "", parcels, [customer])
    return Done(
        f"Added the customer {customer}.", notes + (await shared_parcels(operator, links) if links else [])
    )


async def rename_customer(operator: Operator, customer: str, name: str) -> Done:
    customer = (await require_customer(operator, customer)).id
    if not name.strip():
        raise SiteError(f"Give {customer} a name.")
    await directory.add_customers(operator.records, {customer: name})
    await operator.record("rename customer", customers=[customer])
    return Done(f"Renamed the customer {customer}.")


async def link_parcel(
    operator: Operator,
    customer: str,
    parcel: str,
    since: date | None,
    until: date | None,
    clearing: Collection[str] = (),
) -> Done:
    """A date that is not given stays as it was, unless `clearing` names it: "since" or "until"."""
    held = await require_customer(operator, customer)
    parcel, notes = await parcel_to_reach(operator, parcel)
    link = Link(held.id, parcel, since, until)
    before = next((one for one in held.links if one.parcel == parcel), None)
    if before:
        kept = {name: getattr(before, name) for name in ("since", "until") if name not in clearing}
        after = Link(held.id, parcel, since or kept.get("since"), until or kept.get("until"))
        _confirm_redating(operator, before, after, (await operator.site()).today)
    await directory.link(operator.records, [link], clearing=clearing if before else ())
    dates = " ".join(f"{word} {day}" for word, day in (("from", since), ("until", until)) if day)
    await operator.record("link parcel", dates, [parcel], [held.id])
    return Done(f"Linked {held.id} to {parcel}.", [*notes, *await shared_parcels(operator, [link])])


def _confirm_redating(operator: Operator, before: Link, after: Link, today: date) -> None:
    if before.is_current(today) == after.is_current(today) or (after.until or date.max) < (
        after.since or date.min
    ):
        return
    if after.is_current(today):
        follows = "They hold the home from now on, and see all that its owner does."
    elif after.since and today < after.since:
        follows = f"They lose the home until {written_day(after.since)}."
    else:
        follows = "They become a former owner at once, and keep only the rows that are their own."
    title = f"Change when {after.customer} holds {after.parcel}?"
    operator.confirm(Question(title, [follows], "Change the dates"))


async def unlink_parcel(operator: Operator, customer: str, parcel: str) -> Done:
    site = await operator.site()
    customer, parcel = customer.strip(), await site.parcel_id(parcel)
    links = await site.services.records.links_of_parcel(parcel)
    if customer not in (link.customer for link in links):
        raise SiteError(f"{customer} is not linked to {parcel}. Look at the customer's links.")
    follows = [f"{customer} loses the home and every row on it, as if they had never held it."]
    if (heirs := heirs_of(customer, links)) and (sections := inherited_sections(site.snapshot)):
        follows.append(
            f"{some_of(heirs)} will no longer see what passed on from them: {', '.join(sections)}."
        )
    follows.append("This is for a link that was a mistake. If they sold the home, record a sale instead.")
    operator.confirm(Question(f"Unlink {customer} from {parcel}?", follows, "Unlink"))
    await directory.unlink(operator.records, customer, parcel)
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
    advice = "After a sale, end the seller's link with `customer sale`."
    return [f"{'; '.join(shared[:_NOTED])}{more}. {advice}"] if shared else []
