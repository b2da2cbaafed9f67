"""Invite people, and manage their accounts."""

import csv
import os
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TextIO

import click

from builderhelp.api.errors import SiteError
from builderhelp.api.settings import seconds
from builderhelp.cli.options import on_site, opened
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.oauth import accounts
from builderhelp.oauth.accounts import Invitation
from builderhelp.site.folder import Site
from builderhelp.store.auth import users
from builderhelp.store.records.directory import list_grants

command = click.Group("user", help=__doc__)

_url_option = click.option(
    "--url", default="http://127.0.0.1:8000", show_default=True, help="The server, if public_url is not set."
)


def _link(site: Site, url: str, path: str) -> str:
    return (site.settings().public_url or url.rstrip("/").removesuffix("/mcp")) + path


@command.command()
@click.argument("name", metavar="EMAIL_OR_NAME")
@click.option("--role", required=True)
@click.option("--customer", "customers", multiple=True, metavar="ID", help="Whose records they reach.")
@click.option("--expires", default="7d", show_default=True, help="How long the link works.")
@_url_option
@on_site
async def invite(
    site: Site, name: str, role: str, customers: tuple[str, ...], expires: str, url: str
) -> None:
    """Print a one-time link on which a new person sets their password."""
    async with opened(site) as loaded:
        invited = [Invitation(name, role, customers)]
        roles = loaded.snapshot.roles
        [path] = await accounts.invite(loaded.store.records, roles, invited, time.time(), seconds(expires))
    click.echo(_link(site, url, path))


@command.command("invite-list")
@click.argument("file", type=click.Path(path_type=Path))
@click.option("--out", required=True, type=click.Path(path_type=Path), help="A new CSV file for the links.")
@click.option("--role", help="For rows without one.")
@click.option("--expires", default="7d", show_default=True, help="How long the links work.")
@_url_option
@on_site
async def invite_list(site: Site, file: Path, out: Path, role: str | None, expires: str, url: str) -> None:
    """Invite all in a spreadsheet, or none. Its columns are email, role and customer, a row a customer."""
    invited = _read_invitations(file, role)
    async with opened(site) as loaded:
        with _private_file(out) as stream:
            roles = loaded.snapshot.roles
            paths = await accounts.invite(loaded.store.records, roles, invited, time.time(), seconds(expires))
            rows = [(one.name, _link(site, url, path)) for one, path in zip(invited, paths, strict=True)]
            csv.writer(stream).writerows([("email", "link"), *rows])
    click.echo(f"Wrote {len(rows)} links to {out}. Each opens an account, so send it to that person alone.")


def _read_invitations(file: Path, usual_role: str | None) -> list[Invitation]:
    from builderhelp.importer.formats.files import open_grid
    from builderhelp.importer.formats.table import read_table

    customers: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    try:
        with open_grid(file, ["email"]) as grid:
            table = read_table(grid, ["email"])
            headings = [column.field for column in table.columns]
            if "email" not in headings:
                raise SiteError(f'it has no column "email", only {", ".join(headings)}.')
            for batch in table.batches:
                for line, *cells in zip(batch.lines, *batch.columns, strict=True):
                    row = dict(zip(headings, cells, strict=True))
                    role = row.get("role") or usual_role
                    if not (role and row["email"]) or line in batch.overlong:
                        raise SiteError(f"row {line} needs an email, a role or --role, and no cell to spare.")
                    customers[accounts.user_name(row["email"]), role] += filter(None, [row.get("customer")])
    except SiteError as error:
        raise SiteError(f"{file}: {error}") from None
    return [Invitation(name, role, tuple(ids)) for (name, role), ids in customers.items()]


@contextmanager
def _private_file(path: Path) -> Iterator[TextIO]:
    """Made before anyone is invited, since a link cannot be printed twice."""
    with open(
        path, "x", newline="", encoding="utf-8", opener=lambda at, how: os.open(at, how, 0o600)
    ) as stream:
        try:
            yield stream
        except BaseException:
            path.unlink()
            raise


@command.command()
@click.argument("name")
@_url_option
@on_site
async def reset(site: Site, name: str, url: str) -> None:
    """End a person's password, sessions and agents, and print a link that sets a new password."""
    async with site.open_store() as store:
        click.echo(_link(site, url, await accounts.reset(store.records, name, time.time())))


@command.command()
@click.argument("name")
@_url_option
@on_site
async def link(site: Site, name: str, url: str) -> None:
    """Print a link that signs a person in once, within the hour, with no password."""
    async with site.open_store() as store:
        click.echo(_link(site, url, await accounts.sign_in_link(store.records, name, time.time())))


@command.command()
@click.argument("name")
@on_site
async def disable(site: Site, name: str) -> None:
    """Stop a person signing in, and end their sessions and agents."""
    async with site.open_store() as store:
        await accounts.disable(store.records, name, time.time())
    click.echo(f"Disabled {name}, and revoked their tokens.")


@command.command()
@click.argument("name")
@on_site
async def enable(site: Site, name: str) -> None:
    """Let a disabled person sign in again."""
    async with site.open_store() as store:
        await accounts.enable(store.records, name, time.time())
    click.echo(f"Enabled {name}.")


@command.command("role")
@click.argument("name")
@click.argument("role")
@on_site
async def set_role(site: Site, name: str, role: str) -> None:
    """Give a person another role. They must then connect their agents again."""
    async with opened(site) as loaded:
        loaded.require_role(role)
        person = await accounts.require_user(loaded.store.records, name)
        await users.change_user(loaded.store.records, person.name, time.time(), role=role)
    click.echo(f"{person.name} now has the role {role}.")
    if loaded.snapshot.roles[role].reach == "all":
        note("That role reaches every customer.")


@command.command()
@click.argument("name")
@on_site
async def remove(site: Site, name: str) -> None:
    """Delete a person's account, with their tokens and grants."""
    async with site.open_store() as store:
        person = await accounts.require_user(store.records, name)
        await users.remove_user(store.records, person.name, time.time())
    click.echo(f"Removed {person.name}.")


@command.command("list")
@json_option
@on_site
async def list_(site: Site, as_json: bool) -> None:
    """List the people."""
    granted = defaultdict(list)
    async with site.open_store() as store:
        everyone = await users.list_users(store.records)
        for grant in await list_grants(store.records):
            if grant.customer is not None and grant.is_live(time.time()):
                granted[grant.subject].append(grant.customer)
    if as_json:
        print_json(
            [
                {"name": u.name, "role": u.role, "status": u.status, "customers": granted[u.name]}
                for u in everyone
            ]
        )
    else:
        rows = [(user.name, user.role, user.status, " ".join(granted[user.name])) for user in everyone]
        print_table(("Name", "Role", "Status", "Customers"), rows)


@command.command("agents")
@click.argument("name", required=False)
@json_option
@on_site
async def list_agents(site: Site, name: str | None, as_json: bool) -> None:
    """List a person's connected agents, or everyone's."""
    async with site.open_store() as store:
        subject = None if name is None else (await accounts.require_user(store.records, name)).name
        found = await accounts.connected_agents(store.records, time.time(), subject)
    if as_json:
        print_json(found)
    else:
        rows = [(agent.subject, agent.name, agent.client_id, " ".join(agent.scopes)) for agent in found]
        print_table(("Name", "Agent", "Client", "Scopes"), rows)


@command.command()
@click.argument("name")
@click.argument("client_id")
@on_site
async def disconnect(site: Site, name: str, client_id: str) -> None:
    """End one agent's access for one person."""
    async with site.open_store() as store:
        if not await accounts.disconnect(store.records, accounts.user_name(name), client_id, time.time()):
            raise SiteError(f'{name} has no agent "{client_id}". `builderhelp user agents` shows them.')
    click.echo(f"Disconnected {client_id} from {name}.")
