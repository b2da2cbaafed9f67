"""Serve a personal checklist over stdio. Needs no site or token."""

import asyncio
import math
from pathlib import Path

import click

from builderhelp.access.roles import Identity
from builderhelp.server.logs import configure_logs
from builderhelp.server.stdio import serve_stdio
from builderhelp.server.worker import open_worker
from builderhelp.site.folder import Site, create_site
from builderhelp.site.open_site import LOCAL_CLIENT
from builderhelp.site.plugin_code import find_plugins
from builderhelp.site.settings import SETTINGS_FILE

_OWNER = Identity(subject="me", client_id=LOCAL_CLIENT, role="admin", expires_at=math.inf)


async def _serve(site: Site) -> None:
    async with open_worker(site) as worker:
        await serve_stdio(worker, _OWNER)


@click.command("tick", help=__doc__)
@click.option(
    "--data",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    envvar="BUILDERHELP_TICK_DATA",
    default=lambda: Path(click.get_app_dir("builderhelp"), "tick"),
    help="Where the checklist is kept. Else BUILDERHELP_TICK_DATA, else in your configuration folder.",
)
def command(folder: Path) -> None:
    configure_logs()
    if not (folder / SETTINGS_FILE).exists():
        create_site(folder)
    # Its own environment, so that variables meant for a real site never reach it.
    environment = {
        "BUILDERHELP_DISABLED_PLUGINS": ",".join(
            code.name for code in find_plugins(folder, disabled=["tick"])
        ),
        "BUILDERHELP_PLUGINS": '{"tick": {"personal": true}}',
    }
    asyncio.run(_serve(Site(folder.resolve(), environment)))
