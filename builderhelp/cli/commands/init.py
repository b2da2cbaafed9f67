"""Make a new site in a folder."""

import asyncio
from pathlib import Path

import click

from builderhelp.site.folder import Site, create_site


async def _make_store(site: Site) -> None:
    async with site.open_store():
        pass


@click.command("init", help=__doc__)
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def command(folder: Path) -> None:
    site = create_site(folder)
    asyncio.run(_make_store(site))
    start = "builderhelp import FILE --as NAME --jurisdiction COUNTY --parcel COLUMN"
    click.echo(f"Made a site in {site.folder}. Next, from that folder:")
    click.echo(f"  Your own records, each row for its customer:\n    {start} --customer COLUMN --scope SCOPE")
    click.echo(f"  Public records, for all who reach a parcel:\n    {start} --scope property:read")
    click.echo("  Ready-made sections, with their scopes:\n    builderhelp source template")
