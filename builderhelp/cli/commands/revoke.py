"""End every token issued so far to a subject."""

import time

import click

from builderhelp.cli.options import on_site
from builderhelp.loading.site import Site
from builderhelp.store.directory import checked_id
from builderhelp.store.revocations import revoke


@click.command("revoke", help=__doc__)
@click.option("--subject", required=True, help="As given to `token`, or as `audit` shows it.")
@on_site
async def command(site: Site, subject: str) -> None:
    # The store alone is opened, so that no broken plugin can stand in the way.
    async with site.open_store() as store, store.records.writing() as connection:
        await revoke(store.records, connection, "subject", checked_id("subject", subject), time.time())
    click.echo(f"Revoked every token issued so far to {subject}.")
