"""Add customers, and link them to parcels."""

from datetime import datetime

import click

from builderhelp.access.reach import Link
from builderhelp.api.errors import SiteError
from builderhelp.cli.options import on_site, opened
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.loading.site import Site
from builderhelp.store import directory

_DAY = click.DateTime(["%Y-%m-%d"])

command = click.Group("customer", help=__doc__)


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
        parcel = await loaded.parcel_id(parcel)
        if not await loaded.services.records.has_parcel(loaded.snapshot.parcel_generations, parcel):
            note(f"No imported source has a row for {parcel} yet.")
        new = Link(customer.strip(), parcel, since and since.date(), until and until.date())
        await directory.link(loaded.store.records, [new])
    click.echo(f"Linked {new.customer} to {parcel}.")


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
