"""Rotate the keys that sign tokens."""

import time
from datetime import UTC, datetime

import click

from builderhelp.api.errors import SiteError
from builderhelp.cli.options import on_site
from builderhelp.cli.printing import json_option, print_json, print_table
from builderhelp.oauth.tokens import make_key
from builderhelp.site.folder import Site
from builderhelp.store.signing_keys import read_keys, remove_key

command = click.Group("keys", help=__doc__)


@command.command()
@on_site
async def rotate(site: Site) -> None:
    """Sign with a new key. The earlier ones still verify, so no one is signed out."""
    async with site.open_store() as store:
        key_id = await make_key(store, time.time())
    click.echo(f"New tokens are signed with {key_id}.")


@command.command()
@click.argument("key_id", metavar="ID")
@on_site
async def retire(site: Site, key_id: str) -> None:
    """Delete an earlier key. Agents then refresh; what `token` signed with it must be made again."""
    async with site.open_store() as store:
        known = [key.id for key in await read_keys(store)]
        if key_id not in known:
            raise SiteError(f'No key "{key_id}". `builderhelp keys list` shows them.')
        if key_id == known[-1]:
            raise SiteError("That key signs new tokens. First: builderhelp keys rotate")
        await remove_key(store, key_id)
    click.echo(f"Retired {key_id}. The tokens that it signed are refused.")


@command.command("list")
@json_option
@on_site
async def list_(site: Site, as_json: bool) -> None:
    """List the keys, oldest first."""
    async with site.open_store() as store:
        keys = await read_keys(store)
    rows = [
        {
            "id": key.id,
            "made": datetime.fromtimestamp(int(key.created_at), UTC),
            "use": "signs" if key is keys[-1] else "verifies",
        }
        for key in keys
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(("Key", "Made", "Use"), [list(row.values()) for row in rows])
