"""Add customers, and link them to parcels."""

from collections.abc import Iterable
from datetime import datetime
from pathlib import Path

import click

from builderhelp.access.reach import Link
from builderhelp.api.errors import SiteError
from builderhelp.cli.customer_requests.erasing import erase
from builderhelp.cli.customer_requests.exporting import export
from builderhelp.cli.options import on_site, opened
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.site.folder import Site
from builderhelp.site.open_site import OpenSite
from builderhelp.store.records import directory

_DAY = click.DateTime(["%Y-%m-%d"])
_NOTED = 5

command = click.Group("customer", [export, erase], help=__doc__)


@command.command()
@click.argument("customer", metavar="ID")
@click.option("--name")
@on_site
async def add(site: Site, customer: str, name: str | None) -> None:
    """Add a customer, or rename one."""
    async with site.open_store() as store:
        await directory.add_customers(store.records, {customer: name})
    click.echo(f"Added the customer {customer.strip()}.")


@command.command()
@click.argument("customer", metavar="ID")
@click.argument("parcel", metavar="PARCEL_ID")
@click.option("--from", "since", type=_DAY, metavar="DATE", help="The first day on which they hold it.")
@click.option(
    "--until", type=_DAY, metavar="DATE", help="The day on which they no longer do: the day of sale."
)
@on_site
async def link(
    site: Site, customer: str, parcel: str, since: datetime | None, until: datetime | None
) -> None:
    """Record that a customer holds a parcel, or change the dates."""
    async with opened(site) as loaded:
        parcel = await loaded.parcel_id(parcel, gives_reach=True)
        if not await loaded.has_parcel(parcel):
            note(f"No imported source has a row for {parcel} yet.")
        new = Link(customer.strip(), parcel, since and since.date(), until and until.date())
        await directory.link(loaded.store.records, [new])
        await _note_other_holders(loaded, [new])
    click.echo(f"Linked {new.customer} to {parcel}.")


async def _note_other_holders(site: OpenSite, new: Iterable[Link]) -> None:
    """A seller whose link nobody ends goes on seeing the home."""
    shared = []
    for parcel in dict.fromkeys(link.parcel for link in new):
        holders = [
            one.customer for one in await site.services.records.links_of_parcel(parcel) if not one.until
        ]
        if len(holders) > 1:
            shared.append(f"{parcel} is held by {' and '.join(holders)}")
    if shared:
        more = f", and {len(shared) - _NOTED} more are shared" if len(shared) > _NOTED else ""
        note(
            f"{'; '.join(shared[:_NOTED])}{more}. "
            "After a sale, end the seller's link: builderhelp customer link ID PARCEL_ID --until DATE"
        )


@command.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--customer", metavar="COL", help="The column of customer ids.")
@click.option("--name", metavar="COL", help="The column of names.")
@click.option("--parcel", metavar="COL", help="The column of parcel ids.")
@click.option("--from", "since", metavar="COL", help="The column of first days.")
@click.option("--until", metavar="COL", help="The column of days of sale.")
@click.option("--jurisdiction", help="For parcel ids that name none.")
@click.option("--dates", type=click.Choice(["month-first", "day-first"]), help="How to read 03/04/2025.")
@click.option("--sheet")
@on_site
async def import_(
    site: Site,
    file: Path,
    jurisdiction: str | None,
    dates: str | None,
    sheet: str | None,
    **named: str | None,
) -> None:
    """Add customers and their links from a spreadsheet, all or nothing.

    Columns headed customer, name, parcel, from and until need no option.
    """
    from builderhelp.importer.customer_list import read_customer_list  # brings the spreadsheet readers

    day_first = None if dates is None else dates == "day-first"
    async with opened(site) as loaded:
        listed = await read_customer_list(loaded, file, named, jurisdiction, day_first, sheet)
        await directory.link(loaded.store.records, listed.links, adding=listed.names)
        if listed.without_rows:
            some = ", ".join(listed.without_rows[:_NOTED])
            note(f"No imported source has a row yet for {len(listed.without_rows)} of the parcels: {some}.")
        await _note_other_holders(loaded, listed.links)
    click.echo(f"Took in {len(listed.names):,} customers and {len(listed.links):,} links from {file.name}.")


@command.command()
@click.argument("customer", metavar="ID")
@click.argument("parcel", metavar="PARCEL_ID")
@on_site
async def unlink(site: Site, customer: str, parcel: str) -> None:
    """Remove a link that was a mistake. For a sale, use `link --until`."""
    async with opened(site) as loaded:
        parcel = await loaded.parcel_id(parcel)
        if not await directory.unlink(loaded.store.records, customer, parcel):
            raise SiteError(f"{customer} is not linked to {parcel}. `customer list` shows the links.")
    click.echo(f"Unlinked {customer} from {parcel}.")


@command.command("list")
@json_option
@on_site
async def list_(site: Site, as_json: bool) -> None:
    """List the customers and their parcels."""
    async with site.open_store() as store:
        customers = await directory.list_customers(store.records)
    if as_json:
        print_json(customers)
        return
    rows = [
        (customer.id, customer.name, link.parcel, link.since, link.until)
        for customer in customers
        for link in customer.links or [Link(customer.id, "")]
    ]
    print_table(("Customer", "Name", "Parcel", "From", "Until"), rows)
