"""Add, test, list, copy and remove sources."""

import sys
import time
import tomllib
from typing import Any, get_args

import click

from builderhelp.admin.live_sources import ask_source
from builderhelp.admin.sources import list_sources
from builderhelp.api.errors import SiteError, suggest
from builderhelp.api.ids import field_name
from builderhelp.api.offers import Ownership
from builderhelp.cli.options import on_site, opened
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.cli.sources.template import template
from builderhelp.site.folder import Site
from builderhelp.site.open_site import OpenSite
from builderhelp.sources.definition import checked_source_name, source_path
from builderhelp.sources.live.registry import LiveSource
from builderhelp.store.records.imports import ImportedSource, forget_source
from builderhelp.values.wording import age, counted

command = click.Group("source", help=__doc__)
command.add_command(template)


@command.command()
@click.argument("address", metavar="URL")
@click.option("--as", "name", required=True, help="Names the file, the tool get_NAME and the section.")
@click.option("--jurisdiction", help="Whose parcel ids it holds. Without it, it is keyed on the customer.")
@click.option("--parcel", metavar="COL[,COL...]", help="The id column. Else one is proposed.")
@click.option("--customer", metavar="COL", help="The column that says whose each row is.")
@click.option("--rows", type=click.Choice(get_args(Ownership)))
@click.option("--scope", help="Else NAME:read, which only admin holds.")
@click.option("--section", help="Shares a section and its tool with other sources.")
@click.option("--field", "fields", multiple=True, metavar="COL", help="Serves only these. Else all.")
@click.option("--table", help="For a database.")
@click.option("--driver", "driver_name", help="Else it is told from the URL.")
@click.option("--example", metavar="ID", help="An id with rows, for a URL with {id} in it.")
@click.option("--set", "settings", multiple=True, metavar="KEY=VALUE", help="Any other key of the file.")
@click.option("--dry-run", is_flag=True, help="Print the file, and do not write it.")
@on_site
async def add(
    site: Site,
    address: str,
    name: str,
    driver_name: str | None,
    example: str | None,
    settings: tuple[str, ...],
    dry_run: bool,
    **options: Any,
) -> None:
    """Read a service's description, and write sources/NAME.toml for it."""
    from builderhelp.admin.source_proposal import choose_driver, propose
    from builderhelp.importer.summary import visibility_summary
    from builderhelp.importer.visibility import try_definition

    path = site.folder / source_path(checked_source_name(name))
    if path.exists():
        raise SiteError(f"{source_path(name)} exists. Edit it, or choose another name with --as.")
    options["fields"] = list(options["fields"])
    given = {key: value for key, value in options.items() if value} | dict(map(_setting, settings))
    if not given.keys() & {"jurisdiction", "customer", "full_ids"}:
        raise SiteError(
            "Say whose parcel ids it holds with --jurisdiction, or key it on --customer COL alone."
        )
    async with opened(site) as loaded:
        driver, keys = choose_driver(loaded, address, driver_name)
        text = await propose(loaded, name, driver, keys | given, example)
        tried = try_definition(loaded, ImportedSource(name, text, ()), loaded.loader.assembly.state.imported)
    click.echo(text, nl=False)
    note("\n".join(["", *visibility_summary(tried.visibility)]))
    if not dry_run:
        site.write(source_path(name), text)
        note(f"Wrote {source_path(name)}. Try it with `builderhelp source test {name} ID`.")


def _setting(text: str) -> tuple[str, object]:
    key, equals, value = text.partition("=")
    if not equals:
        raise SiteError(f'--set takes KEY=VALUE, as in --set token=env:NAME, and "{key}" has no "=".')
    try:
        return key.strip(), tomllib.loads(f"value = {value}")["value"]
    except tomllib.TOMLDecodeError:
        return key.strip(), value


def _live(site: OpenSite, name: str) -> LiveSource:
    serving, files = site.loader.live.serving, site.loader.assembly.source_files
    if name in serving:
        return serving[name]
    if name in files:
        raise SiteError(f"{name} is an import, with no back end to ask. See `builderhelp import --help`.")
    if (site.site.folder / source_path(name)).exists():
        raise SiteError(f"{source_path(name)} did not load. Mend it as the warning above says.")
    raise SiteError(f'No live source "{name}". {suggest(name, serving)}')


@command.command()
@click.argument("name")
@click.argument("typed", metavar="ID")
@json_option
@on_site
async def test(site: Site, name: str, typed: str, as_json: bool) -> None:
    """Ask a source for one parcel or customer: the requests, the unfiltered rows and the time."""
    async with opened(site) as loaded:
        live = _live(loaded, name)
        asked = await ask_source(live, typed)
    if as_json:
        print_json(asked)
    else:
        for request in asked.requests:
            click.echo(request)
        if fields := list(dict.fromkeys(field for row in asked.rows for field in row)):
            click.echo()
            print_table(fields, ([row.get(field) for field in fields] for row in asked.rows))
            if unseen := [one for one in live.source.definition.fields if field_name(one) not in fields]:
                note(f"None of these rows has: {', '.join(unseen)}.")
        if asked.error is None:
            click.echo(f"\n{counted(len(asked.rows), 'row')} for {asked.id} in {asked.milliseconds:,} ms.")
    if asked.error is not None:
        raise SiteError(f"{name} is unavailable after {asked.milliseconds:,} ms. {asked.error}")


@command.command("list")
@json_option
@on_site
async def list_(site: Site, as_json: bool) -> None:
    """List the sources, and ask each live one how it is."""
    async with opened(site) as loaded:
        listed = await list_sources(loaded)
    if as_json:
        print_json(listed)
        return
    print_table(
        ["NAME", "DRIVER", "SECTION", "JURISDICTION", "STATE", "TIME", "STORED", "NOTES"],
        (
            [
                *(one.name, one.driver, one.section, ", ".join(one.jurisdictions), one.state),
                None if one.milliseconds is None else f"{one.milliseconds:,} ms",
                one.stored_at and f"{one.stored_rows:,} rows, {age(time.time() - one.stored_at)} old",
                " ".join(filter(None, [one.detail, *one.warnings])),
            ]
            for one in listed
        ),
    )


@command.command()
@click.argument("name")
@click.option("--force", is_flag=True, help="Take far fewer rows than last time, or ids that a rule merges.")
@json_option
@on_site
async def sync(site: Site, name: str, force: bool, as_json: bool) -> None:
    """Copy a live source into the store: find_parcels searches the copy, and it serves in an outage."""
    from builderhelp.admin.live_sources import copy_source

    def progress(rows: int) -> None:
        if sys.stderr.isatty():
            click.echo(f"Read {rows:,} rows\r", nl=False, err=True)

    async with opened(site) as loaded:
        copied = await copy_source(loaded, _live(loaded, name), force, progress)
    if as_json:
        print_json(copied)
    else:
        left_out = f" Left out {copied.without_id:,} without a usable id." if copied.without_id else ""
        click.echo(f"Copied {copied.rows:,} rows of {name}.{left_out}")


@command.command()
@click.argument("name")
@click.option("--force", is_flag=True, help="Needed for an import, whose rows the site may alone hold.")
@on_site
async def remove(site: Site, name: str, force: bool) -> None:
    """Stop serving a source, and drop its stored rows. Its file is kept as NAME.toml.removed."""
    path = site.folder / source_path(checked_source_name(name))
    async with opened(site) as loaded:
        assembly = loaded.loader.assembly
        stored = assembly.state.imported.get(name)
        if stored is None and not path.exists():
            raise SiteError(f'No source "{name}". {suggest(name, assembly.source_files)}')
        if stored is not None and not force and tomllib.loads(stored.definition)["driver"] == "import":
            rows = sum(generation.row_count for generation in stored.generations)
            raise SiteError(
                f"That would drop {rows:,} imported rows for good. If that is meant, add --force."
            )
        if path.exists():
            path.replace(path.with_name(f"{path.name}.removed"))
        await forget_source(loaded.store.records, name, loaded.services.clock())
    click.echo(f"Removed {name}.")
