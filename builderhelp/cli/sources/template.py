"""`builderhelp source template`."""

from pathlib import Path
from shlex import quote

import click

from builderhelp.api.errors import SiteError
from builderhelp.cli.options import on_site
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.importer.templates import template_named, template_names
from builderhelp.site.folder import Site
from builderhelp.sources.definition import source_path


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
    chosen, source = template_named(name), source_path(name)
    if not chosen.fits(site):
        raise SiteError(f"{source} exists, and is not made from this template. Rename or delete it first.")
    if chosen.folder:
        if output:
            raise SiteError(
                f"{name} has no spreadsheet, so leave out --output. Its folder is set in {source}."
            )
        to_fill = site.folder / chosen.folder
        advice = f"Put a parcel's files in {to_fill / 'JURISDICTION' / 'ID' / 'shared'}."
    else:
        to_fill = output or Path(f"{name}.csv")
        try:
            chosen.write_sheet(to_fill)
        except FileExistsError:
            raise SiteError(f"{to_fill} exists, and was left as it is. Name another with --output.") from None
        advice = (
            f"Fill in {to_fill}, one row a record, then:\n"
            f"  builderhelp import {quote(str(to_fill))} --as {name} --jurisdiction COUNTY"
        )
    note(f"Wrote {source}. {advice}" if chosen.set_up(site) else f"Kept {source} as it is. {advice}")
    if as_json:
        print_json({"source": source, "fill": str(to_fill), "columns": chosen.columns})
    else:
        click.echo(to_fill)


def _list(as_json: bool) -> None:
    every = [template_named(name) for name in template_names()]
    if as_json:
        print_json([{"name": one.name, "scope": one.scope, "columns": one.columns} for one in every])
    else:
        print_table(
            ("Name", "Scope", "Columns"),
            [(t.name, t.scope, ", ".join(t.columns) or "(files)") for t in every],
        )
