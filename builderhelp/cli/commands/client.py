"""Add and remove OAuth clients."""

import time

import click

from builderhelp.api.errors import SiteError
from builderhelp.cli.options import on_site, opened
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.oauth.clients import add_client
from builderhelp.site.folder import Site
from builderhelp.store.auth.clients import find_client, list_clients, remove_client

command = click.Group("client", help=__doc__)


@command.command()
@click.argument("name")
@click.option("--role", help="Lets it act unattended, with client credentials.")
@click.option("--customer", "customers", multiple=True, metavar="ID", help="Whose records it then reaches.")
@click.option(
    "--redirect-uri", "redirect_uris", multiple=True, metavar="URI", help="Lets people sign in to it."
)
@click.option("--public", "is_public", is_flag=True, help="No secret: for an app on people's own devices.")
@json_option
@on_site
async def add(
    site: Site,
    name: str,
    role: str | None,
    customers: tuple[str, ...],
    redirect_uris: tuple[str, ...],
    is_public: bool,
    as_json: bool,
) -> None:
    """Add a client, and print its id and secret."""
    async with opened(site) as loaded:
        client, secret = await add_client(
            loaded.store.records,
            loaded.snapshot.roles,
            name,
            time.time(),
            role=role,
            customers=customers,
            redirect_uris=redirect_uris,
            is_public=is_public,
        )
    if as_json:
        print_json({"client_id": client.id, "client_secret": secret})
        return
    click.echo(f"client_id      {client.id}")
    if secret is not None:
        click.echo(f"client_secret  {secret}")
        note("Keep the secret now: it cannot be shown again.")


@command.command()
@click.argument("client_id", metavar="ID")
@on_site
async def remove(site: Site, client_id: str) -> None:
    """Remove a client, with its tokens and grants."""
    async with site.open_store() as store:
        if await find_client(store.records, client_id, time.time()) is None:
            raise SiteError(f'No client "{client_id}". `builderhelp client list` shows their ids.')
        await remove_client(store.records, client_id, time.time())
    click.echo(f"Removed {client_id}, and revoked its tokens.")


@command.command("list")
@json_option
@on_site
async def list_(site: Site, as_json: bool) -> None:
    """List the clients that were added, and those that registered themselves."""
    async with site.open_store() as store:
        clients = await list_clients(store.records, time.time())
    if as_json:
        fields = ("name", "origin", "role", "redirect_uris")
        print_json(
            [{"client_id": one.id} | {field: getattr(one, field) for field in fields} for one in clients]
        )
    else:
        rows = [(one.id, one.name, one.origin, one.role, " ".join(one.redirect_uris)) for one in clients]
        print_table(("Client", "Name", "Origin", "Role", "Redirects to"), rows)
