"""Save the whole site in one file, while it serves."""

from pathlib import Path

import click

from builderhelp.admin.backup import back_up, usual_file
from builderhelp.api.errors import SiteError
from builderhelp.cli.options import on_site
from builderhelp.cli.printing import note
from builderhelp.site.folder import Site


@click.command("backup")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace FILE, once the new backup is whole.")
@on_site
async def command(site: Site, file: Path | None, overwrite: bool) -> None:
    """Save the whole site in FILE, or else in a new file under data/backups, and print its path."""
    if file is None:
        site.data.mkdir(mode=0o700, exist_ok=True)
        file = usual_file(site, "backup")
    elif file.is_dir():
        file /= usual_file(site, "backup").name
    elif file.exists() and not overwrite:
        raise SiteError(f"{file} is there already. Name another file, or add --overwrite.")
    await back_up(site, file)
    note(
        "It holds the settings, sources, policies, plugins, records, audit trail and secret key, "
        "unencrypted. Keep a copy on another machine, as privately as the site itself.\n"
        "It leaves out documents folders, spreadsheets, live back ends, installed plugins "
        "and settings given by the environment."
    )
    click.echo(file)
