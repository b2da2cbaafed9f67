"""End every token and session issued so far to a subject, a client, or everyone."""

import time

import click

from builderhelp.cli.options import on_site
from builderhelp.cli.printing import note
from builderhelp.loading.site import Site
from builderhelp.oauth.people import user_name
from builderhelp.store.directory import checked_id
from builderhelp.store.revocations import revoke
from builderhelp.store.sign_in.users import find_user


@click.command("revoke", help=__doc__)
@click.option("--subject", help="As given to `token` or `user invite`, or as `audit` shows it.")
@click.option("--client", metavar="ID", help="Ends its tokens, whoever allowed them.")
@click.option("--everyone", is_flag=True, help="Also ends unused invitations.")
@on_site
async def command(site: Site, subject: str | None, client: str | None, everyone: bool) -> None:
    if (subject is not None) + (client is not None) + everyone != 1:
        raise click.UsageError("Give one of --subject, --client and --everyone.")
    # The store alone is opened, so that no broken plugin can stand in the way.
    async with site.open_store() as store:
        subjects = set() if subject is None else {checked_id("subject", subject)}
        if person := subject and await find_user(store.records, user_name(subject)):
            subjects.add(person.name)
        async with store.records.writing() as connection:
            for name in subjects:
                await revoke(store.records, connection, "subject", name, time.time())
            if client is not None:
                await revoke(store.records, connection, "client", client.strip(), time.time())
            if everyone:
                await revoke(store.records, connection, "site", "", time.time())
    click.echo(f"Revoked every token issued so far to {subject or client or 'anyone'}.")
    if person:
        note(f"They can sign in again. To stop that: builderhelp user disable {person.name}")
