"""Serve the site over HTTP."""

import asyncio

import click

from builderhelp.cli.options import on_site
from builderhelp.cli.printing import note
from builderhelp.server.addresses import MCP_PATH
from builderhelp.site.folder import Site
from builderhelp.site.open_site import open_site
from builderhelp.web.runner import address_of, listen, serve
from builderhelp.web.sign_in.authority import sign_in_settings


async def _verify(site: Site) -> None:
    async with open_site(site, strict=True) as loaded:
        sign_in_settings(loaded)


@click.command("serve", help=__doc__)
@click.option("--host", default="127.0.0.1", show_default=True)
@click.option("--port", default=8000, show_default=True, help="0 picks a free one.")
@click.option(
    "--workers", default=1, show_default=True, type=click.IntRange(min=1), help="Processes; one a core."
)
@on_site
def command(site: Site, host: str, port: int, workers: int) -> None:
    asyncio.run(_verify(site))
    with listen(site, host, port) as listener:
        note(f"Serving {address_of(listener)}{MCP_PATH}")
        serve(site, listener, workers)
