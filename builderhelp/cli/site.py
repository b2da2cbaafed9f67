"""`init`, `check` and `store`."""

import asyncio
import sys
from contextlib import redirect_stdout
from datetime import UTC, datetime
from pathlib import Path

import click
from structlog.testing import capture_logs

from builderhelp.admin.operator import Done, Operator
from builderhelp.admin.sources import pull_definitions
from builderhelp.admin.store import clear_incident, move_store
from builderhelp.api.errors import SiteError
from builderhelp.cli.options import on_site, operating
from builderhelp.cli.printing import json_option, note, print_json, print_rows
from builderhelp.site.folder import Site, create_site
from builderhelp.store.records.catalog_state import list_incidents
from builderhelp.values.wording import counted

store = click.Group("store")


async def _make_store(site: Site) -> None:
    async with site.open_store():
        pass


@click.command("init")
@click.argument("folder", metavar="DIR", type=click.Path(file_okay=False, path_type=Path))
def init(folder: Path) -> None:
    site = create_site(folder)
    asyncio.run(_make_store(site))
    start = "builderhelp import FILE --as NAME --jurisdiction COUNTY --parcel COLUMN"
    click.echo(f"Made a site in {site.folder}. Next, from that folder:")
    click.echo(f"  Your own records, each row for its customer:\n    {start} --customer COLUMN --scope SCOPE")
    click.echo(f"  Public records, for all who reach a parcel:\n    {start} --scope property:read")
    click.echo("  Ready-made sections, with their scopes:\n    builderhelp source template")


@click.command("check", epilog="It changes nothing, and calls no tool that writes.")
@json_option
@on_site
async def check(site: Site, as_json: bool) -> None:
    from builderhelp.check.verify import verify  # brings the whole protocol

    # A plugin may print, and one that fails on the probe's ids would log a trace for each call.
    with redirect_stdout(sys.stderr), capture_logs():
        report = await verify(site)
    if as_json:
        print_json(report)
    else:
        for line in report.verified:
            click.echo(line)
        for warning in report.warnings:
            note(f"Warning: {warning}")
    if not report.ok:
        found = counted(len(report.problems), "problem")
        raise SiteError("\n".join([f"The check found {found}.", *report.problems]))
    if not as_json:
        click.echo("The site passes.")


@store.command()
@click.argument("url", required=False)
@on_site
async def move(site: Site, url: str | None) -> None:
    """Copy everything from SQLite into the empty database at URL, or else at database_url."""
    place = await move_store(site, url, lambda table, rows: note(f"{table}: {rows:,} rows"))
    click.echo(f"Moved the store to {place}. The files in data/ are no longer used. Give each replica:")
    click.echo("  BUILDERHELP_DATABASE_URL  that database's URL, or database_url in builderhelp.toml")
    click.echo("  BUILDERHELP_SECRET_KEY    this site's key, which is in data/secret.key unless you set it")


@store.command()
@operating
async def pull(operator: Operator) -> Done:
    """Write the imported sources' definitions from the store into sources/."""
    return await pull_definitions(operator)


@store.command()
@click.option("--clear", "mended", metavar="URI", help="Let this resource claim to be public again.")
@json_option
@operating
async def incidents(operator: Operator, mended: str | None, as_json: bool) -> None:
    """List the resources that the contamination guard has forced to private."""
    if mended is not None:
        await clear_incident(operator, mended)
    rows = [
        {
            "resource": one.resource,
            "at": datetime.fromtimestamp(int(one.at), UTC).isoformat(),
            "reason": one.reason,
        }
        for one in await list_incidents(operator.records)
    ]
    print_rows(rows, ["RESOURCE", "AT", "REASON"], as_json)
