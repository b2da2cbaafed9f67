"""`customer` and `packet`."""

from datetime import datetime
from pathlib import Path
from typing import Any

import click
import msgspec

from builderhelp.access.reach import Link
from builderhelp.admin import customers, sales
from builderhelp.admin.book import make_book
from builderhelp.admin.customer_requests import erase_customer, export_customer
from builderhelp.admin.operator import Done, Operator
from builderhelp.api import SiteError
from builderhelp.cli.options import DAY, operating
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.site.folder import private_file
from builderhelp.store.records import directory
from builderhelp.store.records.customer_lists import ListOptions

customer = click.Group("customer")


@customer.command()
@click.argument("id", metavar="ID")
@click.option("--name")
@operating
async def add(operator: Operator, id: str, name: str | None) -> Done:
    """Add a customer."""
    return await customers.add_customer(operator, id, name)


@customer.command()
@click.argument("id")
@click.argument("name")
@operating
async def rename(operator: Operator, id: str, name: str) -> Done:
    """Change a customer's name. Their id stays."""
    return await customers.rename_customer(operator, id, name)


@customer.command()
@click.argument("id")
@click.argument("parcel", metavar="PARCEL_ID")
@click.option("--from", "since", type=DAY, metavar="DATE", help="The first day on which they hold it.")
@click.option(
    "--until", type=DAY, metavar="DATE", help="The day on which they no longer do: the day of sale."
)
@click.option("--clear", multiple=True, type=click.Choice(["from", "until"]), help="Take this date off.")
@operating
async def link(
    operator: Operator,
    id: str,
    parcel: str,
    since: datetime | None,
    until: datetime | None,
    clear: tuple[str, ...],
) -> Done:
    """Record that a customer holds a parcel, or change the dates."""
    days, clearing = (
        (since and since.date(), until and until.date()),
        ["since" if one == "from" else one for one in clear],
    )
    return await customers.link_parcel(operator, id, parcel, *days, clearing)


@customer.command()
@click.argument("parcel", metavar="PARCEL_ID")
@click.option("--to", "buyer", metavar="CUSTOMER", help="The buyer.")
@click.option("--on", "day", type=DAY, metavar="DATE", help="The day of sale, which may lie ahead.")
@click.option("--name", help="Adds the buyer as a new customer, with this name.")
@click.option("--end-access", is_flag=True, help="The sellers also lose the home, and their rows on it.")
@click.option("--call-off", is_flag=True, help="Put the links back as they were before its last sale.")
@operating
async def sale(
    operator: Operator,
    parcel: str,
    buyer: str | None,
    day: datetime | None,
    name: str | None,
    end_access: bool,
    call_off: bool,
) -> Done:
    """End the present holders' links on a day, and begin the buyer's. Run it again to change the sale."""
    if call_off and not (buyer or day or name or end_access):
        return await sales.call_off_sale(operator, parcel)
    if call_off or not (buyer and day):
        raise click.UsageError("Give --to and --on, or --call-off alone.")
    return await sales.record_sale(operator, parcel, buyer, day.date(), end_access, name)


@customer.command()
@click.argument("id")
@click.argument("parcel", metavar="PARCEL_ID")
@operating
async def unlink(operator: Operator, id: str, parcel: str) -> Done:
    """Remove a link that was a mistake. For a sale, use `sale`."""
    return await customers.unlink_parcel(operator, id, parcel)


@customer.command("import")
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--customer", metavar="COL", help="The column of customer ids.")
@click.option("--name", metavar="COL", help="The column of names.")
@click.option("--parcel", metavar="COL", help="The column of parcel ids.")
@click.option("--job", metavar="COL", help="Where a row has no parcel, it links to job:COL.")
@click.option("--from", "since", metavar="COL", help="The column of first days.")
@click.option("--until", metavar="COL", help="The column of days of sale.")
@click.option("--jurisdiction", help="For parcel ids that name none.")
@click.option("--dates", type=click.Choice(["month-first", "day-first"]), help="How to read 03/04/2025.")
@click.option("--sheet")
@click.option("--dry-run", is_flag=True, help="Report, and change nothing.")
@click.option("--force", is_flag=True, help="Take a list that looks damaged.")
@click.option("--forget", is_flag=True, help="Have refresh no longer read this list. Its links stay.")
@operating
async def import_(
    operator: Operator, files: tuple[str, ...], dry_run: bool, force: bool, forget: bool, **options: Any
) -> Done:
    """Add customers and their links from a job sheet or other list, all or nothing.

    Columns with the usual headings, such as Buyer, Buyer ID, APN and Job #, need no option.
    """
    from builderhelp.admin import customer_lists  # brings the spreadsheet readers

    if forget and dry_run:
        raise click.UsageError("--forget has no dry run.")
    if forget:
        return await customer_lists.forget_customer_list(operator, files)
    report = await customer_lists.import_customers(
        operator, files, ListOptions(**options), force=force, dry_run=dry_run
    )
    return Done("\n".join([*report.lines, *report.notes]), [f"Warning: {one}" for one in report.warnings])


@customer.command("list")
@json_option
@operating
async def list_(operator: Operator, as_json: bool) -> None:
    """List the customers and their parcels."""
    listed = await directory.list_customers(operator.records)
    if as_json:
        print_json(listed)
        return
    rows = [
        (one.id, one.name, link.parcel, link.since, link.until)
        for one in listed
        for link in one.links or [Link(one.id, "")]
    ]
    print_table(("Customer", "Name", "Parcel", "From", "Until"), rows)


@customer.command()
@click.argument("id")
@click.option(
    "--out", type=click.Path(path_type=Path, dir_okay=False), help="A new file, in place of stdout."
)
@click.option("--everything", is_flag=True, help="With your costs, unserved columns and earlier imports.")
@operating
async def export(operator: Operator, id: str, out: Path | None, everything: bool) -> Done:
    """Write what the store holds on a customer, as JSON."""
    if out is not None and out.exists():
        raise SiteError(f"{out} is there already. Name another file.")
    exported = await export_customer(operator, id, everything)
    if out is None:
        print_json(exported.document)
    else:
        with private_file(out) as stream:
            stream.write(msgspec.json.format(msgspec.json.encode(exported.document)) + b"\n")
    return Done("", exported.notes)


@customer.command()
@click.argument("id")
@click.option("--yes", is_flag=True, help="Erase. Without this it only shows what would go.")
@operating
async def erase(operator: Operator, id: str, yes: bool) -> None:
    """Erase a customer for good: their rows, links, checklists, grants and own accounts."""
    erased = await erase_customer(operator, id, dry_run=not yes)
    click.echo(f"{'Erased' if yes else 'Would erase'} the customer {erased.customer}:")
    print_table(("What", "How many"), erased.counts)
    note("\n".join(["Not reached:", *erased.not_reached]))
    if not yes:
        raise SiteError("Nothing was erased. It cannot be undone; to go ahead, add --yes.")


@click.command("packet")
@click.argument("parcel", metavar="PARCEL_ID")
@click.option("--for", "customer", required=True, metavar="CUSTOMER", help="Whose book it is.")
@click.option("--role", default="homeowner", show_default=True, help="The role that customers have.")
@click.option(
    "--output",
    "-o",
    type=click.Path(dir_okay=False, allow_dash=True, path_type=Path),
    help="A file, or - for stdout. Else handover-PARCEL-CUSTOMER.html, here.",
)
@operating
async def packet(operator: Operator, parcel: str, customer: str, role: str, output: Path | None) -> None:
    customer = customer.strip()
    book = await make_book(operator, parcel, customer, role)
    page = book.html.encode()
    if book.unavailable:
        note(f"Warning: the book is incomplete, and says so. Unavailable: {', '.join(book.unavailable)}.")
    output = output or Path(book.file_name)
    if str(output) == "-":
        click.echo(page)
        return
    output.touch(mode=0o600)
    output.write_bytes(page)
    click.echo(output)
