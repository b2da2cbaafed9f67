"""Print a bearer token for a role."""

import secrets

import click

from builderhelp.api.errors import SiteError, suggest
from builderhelp.api.settings import seconds
from builderhelp.cli.options import on_site, opened
from builderhelp.oauth.tokens import Tokens
from builderhelp.site.folder import Site
from builderhelp.site.open_site import LOCAL_CLIENT
from builderhelp.store.records.directory import checked_id, require_customers


@click.command("token", help=__doc__)
@click.option("--role", required=True)
@click.option("--customer", "customers", multiple=True, metavar="ID", help="Whose records it reaches.")
@click.option("--scope", "scopes", multiple=True, help="Narrows it. Without this it has all of the role's.")
@click.option("--subject", help="Who holds it: the name for audit, grant and revoke. Else one is made up.")
@click.option("--expires", default="8h", show_default=True, help="A number and s, m, h or d.")
@on_site
async def command(
    site: Site,
    role: str,
    customers: tuple[str, ...],
    scopes: tuple[str, ...],
    subject: str | None,
    expires: str,
) -> None:
    lifetime = seconds(expires)
    async with opened(site) as loaded:
        loaded.require_role(role)
        held = loaded.snapshot.roles[role]
        for scope in scopes:
            if scope not in held.scopes:
                raise SiteError(f'The role "{role}" does not hold "{scope}". {suggest(scope, held.scopes)}')
        if held.reach != "all" and not customers and subject is None:
            raise SiteError(
                f'A "{role}" token would reach nothing. Give --customer ID, or a --subject with grants.'
            )
        await require_customers(loaded.store.records, customers)
        token = await Tokens(loaded.store).issue(
            subject=f"{role}-{secrets.token_hex(4)}" if subject is None else checked_id("subject", subject),
            client_id=LOCAL_CLIENT,
            role=role,
            scopes=scopes or held.scopes,
            follows_role=not scopes,
            customers=customers,
            lifetime=lifetime,
            now=loaded.services.clock(),
        )
    click.echo(token)
