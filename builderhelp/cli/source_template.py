"""`builderhelp source template`."""

from pathlib import Path
from shlex import quote

import click

from builderhelp.api.errors import SiteError
from builderhelp.cli.options import on_site
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.importing.templates import template_named, template_names
from builderhelp.loading.site import Site
from builderhelp.loading.source_file import source_path


@click.command("template")
@click.argument("name", required=False)
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Where to put the spreadsheet. Else NAME.csv, here.",
)
@json_option
@on_site
def template(site: Site, name: str | None, output: Path | None, as_json: bool) -> None:
    """Set up a section of the owner packet, and write its spreadsheet to fill. Without NAME, list them."""
    if name is None:
        _list(as_json)
        return
    chosen, sheet, source = template_named(name), output or Path(f"{name}.csv"), source_path(name)
    if not chosen.fits(site):
        raise SiteError(f"{source} exists, and is not made from this template. Rename or delete it first.")
    try:
        chosen.write_sheet(sheet)
    except FileExistsError:
        raise SiteError(f"{sheet} exists, and was left as it is. Name another file with --output.") from None
    note(f"Wrote {source}." if chosen.set_up(site) else f"Kept {source} as it is.")
    note(
        f"Fill in {sheet}, one row a record, then:\n"
        f"  builderhelp import {quote(str(sheet))} --as {name} --jurisdiction COUNTY"
    )
    if as_json:
        print_json({"source": source, "sheet": str(sheet), "columns": chosen.columns})
    else:
        click.echo(sheet)


def _list(as_json: bool) -> None:
    every = [template_named(name) for name in template_names()]
    if as_json:
        print_json([{"name": one.name, "scope": one.scope, "columns": one.columns} for one in every])
    else:
        print_table(("Name", "Scope", "Columns"), [(t.name, t.scope, ", ".join(t.columns)) for t in every])
