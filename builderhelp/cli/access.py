"""`token`, `revoke`, `grant`, `client` and `keys`."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

import click

from builderhelp.admin import credentials, grants
from builderhelp.admin.operator import Done, Operator
from builderhelp.api.settings import seconds
from builderhelp.cli.options import operating
from builderhelp.cli.printing import grant_row, json_option, note, print_json, print_rows
from builderhelp.store.auth.clients import list_clients
from builderhelp.store.records import directory
from builderhelp.store.signing_keys import read_keys

grant, client, keys = click.Group("grant"), click.Group("client"), click.Group("keys")


@click.command("token")
@click.option("--role", required=True)
@click.option("--customer", "customers", multiple=True, metavar="ID", help="Whose records it reaches.")
@click.option("--scope", "scopes", multiple=True, help="Narrows it. Without this it has all of the role's.")
@click.option("--subject", help="Who holds it: the name for audit, grant and revoke. Else one is made up.")
@click.option("--expires", default="8h", show_default=True, help="A number and s, m, h or d.")
@operating
async def token(
    operator: Operator,
    role: str,
    customers: tuple[str, ...],
    scopes: tuple[str, ...],
    subject: str | None,
    expires: str,
) -> None:
    click.echo(await credentials.issue_token(operator, role, customers, scopes, subject, seconds(expires)))


@click.command("revoke")
@click.option("--subject", help="As given to `token` or `user invite`, or as `audit` shows it.")
@click.option("--client", metavar="ID", help="Ends its tokens, whoever allowed them.")
@click.option("--everyone", is_flag=True, help="Also ends unused invitations.")
@operating
async def revoke(operator: Operator, subject: str | None, client: str | None, everyone: bool) -> Done:
    if (subject is not None) + (client is not None) + everyone != 1:
        raise click.UsageError("Give one of --subject, --client and --everyone.")
    kind: Any = "site" if everyone else "client" if subject is None else "subject"
    return await credentials.end_tokens(operator, kind, subject or client or "")


def _targets(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--parcel", "parcels", multiple=True, metavar="PARCEL_ID"),
        click.option("--customer", "customers", multiple=True, metavar="ID"),
        click.option("--subject", required=True, help="As given to `token`, or as `audit` shows it."),
    ):
        function = option(function)
    return function


@grant.command("add")
@_targets
@click.option("--expires", help="A number and s, m, h or d. Without this it lasts until it is ended.")
@operating
async def add_grants(
    operator: Operator,
    subject: str,
    customers: tuple[str, ...],
    parcels: tuple[str, ...],
    expires: str | None,
) -> Done:
    """Grant customers or parcels, or change when a grant expires. Tokens already issued gain them."""
    if not (customers or parcels):
        raise click.UsageError("Give --customer ID or --parcel PARCEL_ID.")
    return await grants.add_grants(
        operator, subject, customers, parcels, None if expires is None else seconds(expires)
    )


@grant.command()
@_targets
@click.option("--all", "every", is_flag=True, help="End all of the subject's grants.")
@operating
async def end(
    operator: Operator, subject: str, customers: tuple[str, ...], parcels: tuple[str, ...], every: bool
) -> Done:
    """End grants, for tokens already issued too."""
    if every == bool(customers or parcels):
        raise click.UsageError("Give either --all, or --customer ID or --parcel PARCEL_ID.")
    return await grants.end_grants(operator, subject, customers, parcels, every=every)


@grant.command("list")
@click.option("--subject")
@json_option
@operating
async def list_grants(operator: Operator, subject: str | None, as_json: bool) -> None:
    """List the grants, with those that have expired."""
    rows = [
        grant_row(one) | {"state": "live" if one.is_live(operator.clock()) else "expired"}
        for one in await directory.list_grants(operator.records, subject)
    ]
    print_rows(rows, ("Subject", "Customer", "Parcel", "Expires", "State"), as_json)


@client.command("add")
@click.argument("name")
@click.option("--role", help="Lets it act unattended, with client credentials.")
@click.option("--customer", "customers", multiple=True, metavar="ID", help="Whose records it then reaches.")
@click.option(
    "--redirect-uri", "redirect_uris", multiple=True, metavar="URI", help="Lets people sign in to it."
)
@click.option("--public", "is_public", is_flag=True, help="No secret: for an app on people's own devices.")
@json_option
@operating
async def add_client(operator: Operator, name: str, as_json: bool, **options: Any) -> None:
    """Add a client, and print its id and secret."""
    added, secret = await credentials.add_client(operator, name, **options)
    if as_json:
        print_json({"client_id": added.id, "client_secret": secret})
        return
    click.echo(f"client_id      {added.id}")
    if secret is not None:
        click.echo(f"client_secret  {secret}")
        note("Keep the secret now: it cannot be shown again.")


@client.command()
@click.argument("client_id", metavar="ID")
@operating
async def remove(operator: Operator, client_id: str) -> Done:
    """Remove a client, with its tokens and grants."""
    return await credentials.remove_client(operator, client_id)


@client.command("list")
@json_option
@operating
async def list_(operator: Operator, as_json: bool) -> None:
    """List the clients that were added, and those that registered themselves."""
    rows = [
        {"client_id": one.id, "name": one.name, "origin": one.origin, "role": one.role}
        | {"redirect_uris": one.redirect_uris if as_json else " ".join(one.redirect_uris)}
        for one in await list_clients(operator.records, operator.clock())
    ]
    print_rows(rows, ("Client", "Name", "Origin", "Role", "Redirects to"), as_json)


@keys.command()
@operating
async def rotate(operator: Operator) -> Done:
    """Sign with a new key. The earlier ones still verify, so no one is signed out."""
    return await credentials.rotate_keys(operator)


@keys.command()
@click.argument("key_id", metavar="ID")
@operating
async def retire(operator: Operator, key_id: str) -> Done:
    """Delete an earlier key. Agents then refresh; what `token` signed with it must be made again."""
    return await credentials.retire_key(operator, key_id)


@keys.command("list")
@json_option
@operating
async def list_keys(operator: Operator, as_json: bool) -> None:
    """List the keys, oldest first."""
    found = await read_keys(operator.store)
    rows = [
        {
            "id": key.id,
            "made": datetime.fromtimestamp(int(key.created_at), UTC),
            "use": "signs" if key is found[-1] else "verifies",
        }
        for key in found
    ]
    print_rows(rows, ("Key", "Made", "Use"), as_json)
