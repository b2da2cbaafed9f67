"""The sale of a home: one action that ends the sellers' links and begins the buyer's."""

from datetime import date

from builderhelp.access.rows import Sight
from builderhelp.admin.near_matches import new_customer_notes, parcel_to_reach
from builderhelp.admin.operator import Done, Operator, Question
from builderhelp.admin.owners_sight import sections_seen
from builderhelp.api import SiteError
from builderhelp.site.open_site import OpenSite
from builderhelp.store.records import directory, sales
from builderhelp.store.records.sales import Sale
from builderhelp.values.columns import fold
from builderhelp.values.wording import written_day


async def record_sale(
    operator: Operator, parcel: str, buyer: str, on: date, ends_access: bool = False, name: str | None = None
) -> Done:
    """With a `name`, a buyer who is not a customer yet is added."""
    site, database, buyer = (
        await operator.site(),
        operator.records,
        directory.checked_id("customer id", buyer),
    )
    parcel, notes = await parcel_to_reach(operator, parcel)
    known = await directory.list_customers(database, buyer)
    if name and known and fold(name) != fold(known[0].name):
        raise SiteError(
            f'There is a customer "{buyer}" already, named "{known[0].name}". '
            "If that is the buyer, give no name. Else choose another id."
        )
    adding = {buyer: name} if name and not known else {}
    if adding:
        notes += await new_customer_notes(operator, buyer, may_be_theirs=True)
    else:
        await directory.require_customers(database, [buyer])
    plan = await sales.plan_sale(database, parcel, buyer, on, ends_access, site.today)
    assert plan.sale is not None
    follows = what_each_sees(site, plan.sale)
    if plan.undone and plan.undone != plan.sale:
        follows.insert(0, f"This takes the place of the sale {_described(plan.undone)}.")
    title = f"Record the sale of {parcel} {_described(plan.sale)}?"
    operator.confirm(Question(title, follows, "Record the sale", is_grave=False))
    await sales.carry_out(database, parcel, plan, adding)
    detail = f"on {on}" + ", ending the sellers' access" * plan.sale.ends_access
    await operator.record("sale", detail, [parcel], [*plan.sale.sellers, buyer])
    return Done("\n".join([f"Recorded the sale of {parcel} {_described(plan.sale)}.", *follows]), notes)


async def call_off_sale(operator: Operator, parcel: str) -> Done:
    site = await operator.site()
    parcel = await site.parcel_id(parcel)
    plan = await sales.plan_calling_off(operator.records, parcel)
    sale = plan.undone
    assert sale is not None
    holders = [link.customer for link in plan.links if link.is_current(max(sale.on, site.today))]
    follows = [f"The home is held by {' and '.join(holders) or 'no one'}, as before the sale."]
    if sale.buyer not in holders:
        follows.append(f"{sale.buyer} does not get the home or its records, and stays a customer.")
    operator.confirm(Question(f"Call off the sale of {parcel} {_described(sale)}?", follows, "Call it off"))
    await sales.carry_out(operator.records, parcel, plan)
    await operator.record("call off sale", f"of {sale.on}", [parcel], [*sale.sellers, sale.buyer])
    return Done("\n".join([f"Called off the sale of {parcel} {_described(sale)}.", *follows]))


def _described(sale: Sale) -> str:
    return f"to {sale.buyer} on {written_day(sale.on)}"


def what_each_sees(site: OpenSite, sale: Sale) -> list[str]:
    def listed(words: str, by_buyer: bool, *sights: Sight) -> str:
        sections = sections_seen(site.snapshot, by_buyer, *sights)
        return f" {words}: {', '.join(sections)}." if sections else ""

    start = f"From {written_day(sale.on)}"
    lines = ["Until that day, nothing changes."] * (sale.on > site.today)
    buyer = f"{start}, the buyer, {sale.buyer}, holds the home." + listed("They see", True, Sight.UNNAMED)
    if not sale.sellers:
        return [*lines, f"{buyer} No one held it on that day."]
    buyer += listed("They see the seller's, less names and prices, in", True, Sight.PASSED_ON)
    buyer += listed("They never see the seller's rows in", True, Sight.NONE)
    seller = f"{start}, the seller, {' and '.join(sale.sellers)}, "
    if sale.ends_access:
        seller += "sees nothing of the home, not even their own rows on it."
    else:
        seller += "is a former owner, and sees nothing of the buyer's."
        seller += listed("They keep what is their own in", False, Sight.WHOLE)
        seller += listed("They lose", False, Sight.NONE)
    return [*lines, seller, buyer]
