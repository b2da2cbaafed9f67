"""Let a person or client see customers or single parcels, for a time."""

import time
from collections.abc import Callable, Sequence
from typing import Any

import click

from builderhelp.access.reach import Grant
from builderhelp.api.errors import SiteError
from builderhelp.api.settings import seconds
from builderhelp.cli.options import on_site, opened
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.site.folder import Site
from builderhelp.store.records import directory
from builderhelp.values.wording import timestamp

command = click.Group("grant", help=__doc__)


def _targets(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--parcel", "parcels", multiple=True, metavar="PARCEL_ID"),
        click.option("--customer", "customers", multiple=True, metavar="ID"),
        click.option("--subject", required=True, help="As given to `token`, or as `audit` shows it."),
    ):
        function = option(function)
    return function


def _named(grants: Sequence[Grant]) -> str:
    return ", ".join(str(grant.customer or grant.parcel) for grant in grants)


@command.command()
@_targets
@click.option("--expires", help="A number and s, m, h or d. Without this it lasts until it is ended.")
@on_site
async def add(
    site: Site, subject: str, customers: tuple[str, ...], parcels: tuple[str, ...], expires: str | None
) -> None:
    """Grant customers or parcels, or change when a grant expires. Tokens already issued gain them."""
    if not (customers or parcels):
        raise click.UsageError("Give --customer ID or --parcel PARCEL_ID.")
    subject = directory.checked_id("subject", subject)
    async with opened(site) as loaded:
        until = None if expires is None else loaded.services.clock() + seconds(expires)
        grants = [Grant(subject, customer.strip(), None, until) for customer in customers]
        for typed in parcels:
            parcel = await loaded.parcel_id(typed, gives_reach=True)
            if not await loaded.has_parcel(parcel):
                note(f"No imported source has a row for {parcel} yet.")
            grants.append(Grant(subject, None, parcel, until))
        await directory.add_grants(loaded.store.records, grants)
    click.echo(f"Granted {_named(grants)} to {subject}{f' until {timestamp(int(until))}' if until else ''}.")


@command.command()
@_targets
@click.option("--all", "every", is_flag=True, help="End all of the subject's grants.")
@on_site
async def end(
    site: Site, subject: str, customers: tuple[str, ...], parcels: tuple[str, ...], every: bool
) -> None:
    """End grants, for tokens already issued too."""
    if every == bool(customers or parcels):
        raise click.UsageError("Give either --all, or --customer ID or --parcel PARCEL_ID.")
    subject = subject.strip()
    # The store alone is opened where it can be, so that no broken file stands in the way.
    async with site.open_store() as store:
        held = await directory.list_grants(store.records, subject)
        targets = [(customer.strip(), None) for customer in customers] + [
            (None, parcel) for parcel in await _as_granted(site, parcels, held)
        ]
        ending = [grant for grant in held if every or (grant.customer, grant.parcel) in targets]
        if not ending or len(ending) < len(set(targets)):
            raise SiteError(
                f"{subject} has no such grant, so nothing was ended. Their grants: {_named(held) or 'none'}. "
                "A token made with --customer needs no grant: end it with `builderhelp revoke`."
            )
        await directory.end_grants(store.records, ending)
    click.echo(f"Ended the grant of {_named(ending)} to {subject}.")


async def _as_granted(site: Site, parcels: Sequence[str], held: Sequence[Grant]) -> list[str]:
    granted = {grant.parcel for grant in held}
    if granted.issuperset(parcels):
        return list(parcels)
    async with opened(site) as loaded:
        return [typed if typed in granted else await loaded.parcel_id(typed) for typed in parcels]


@command.command("list")
@click.option("--subject")
@json_option
@on_site
async def list_(site: Site, subject: str | None, as_json: bool) -> None:
    """List the grants, with those that have expired."""
    async with site.open_store() as store:
        grants = await directory.list_grants(store.records, subject)
    now = time.time()
    rows = [
        {
            "subject": grant.subject,
            "customer": grant.customer,
            "parcel": grant.parcel,
            "expires": grant.expires_at and timestamp(int(grant.expires_at)),
            "state": "live" if grant.is_live(now) else "expired",
        }
        for grant in grants
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(("Subject", "Customer", "Parcel", "Expires", "State"), ([*row.values()] for row in rows))
