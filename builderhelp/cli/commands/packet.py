"""Write a home's handover book: one HTML file, with what its customer may see."""

import re
from pathlib import Path

import click

from builderhelp.admin.book import as_html, make_book
from builderhelp.cli.options import on_site
from builderhelp.cli.printing import note
from builderhelp.site.folder import Site
from builderhelp.site.open_site import open_site


@click.command("packet", help=__doc__)
@click.argument("parcel", metavar="PARCEL_ID")
@click.option("--for", "customer", required=True, metavar="CUSTOMER", help="Whose book it is.")
@click.option("--role", default="homeowner", show_default=True, help="The role that customers have.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="A file, or - for stdout. Else handover-PARCEL-CUSTOMER.html, here.",
)
@on_site
async def command(site: Site, parcel: str, customer: str, role: str, output: Path | None) -> None:
    customer = customer.strip()
    # Strict, since a source that was set aside would be missing from the book without a trace.
    async with open_site(site, strict=True, starts_plugins=True) as loaded:
        book = await make_book(loaded, parcel, customer, role)
    page = as_html(book).encode()
    if book.unavailable:
        note(f"Warning: the book is incomplete, and says so. Unavailable: {', '.join(book.unavailable)}.")
    output = output or Path(re.sub(r"[^\w.-]", "-", f"handover-{book.parcel_id}-{customer}")[:200] + ".html")
    if str(output) == "-":
        click.echo(page)
        return
    output.touch(mode=0o600)
    output.write_bytes(page)
    click.echo(output)
