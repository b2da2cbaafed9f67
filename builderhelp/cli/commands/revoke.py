"""End every token and session issued so far to a subject, a client, or everyone."""

import time

import click

from builderhelp.cli.options import on_site
from builderhelp.cli.printing import note
from builderhelp.oauth.accounts import end_tokens, user_name
from builderhelp.site.folder import Site
from builderhelp.store.auth.clients import ids_of_added
from builderhelp.store.auth.users import end_access, find_user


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
        database = store.records
        if subject is not None:
            await end_tokens(database, subject, time.time())
        else:
            names = (
                [""] if client is None else [client.strip(), *await ids_of_added(database, client.strip())]
            )
            async with database.writing() as connection:
                for name in names:
                    await end_access(
                        database, connection, "site" if everyone else "client", name, time.time()
                    )
        person = subject and await find_user(database, user_name(subject))
    click.echo(f"Revoked every token issued so far to {subject or client or 'anyone'}.")
    if person:
        note(f"They can sign in again. To stop that: builderhelp user disable {person.name}")
