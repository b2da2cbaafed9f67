"""`parcel`."""

from datetime import datetime

import click

from builderhelp.admin import parcels
from builderhelp.admin.operator import Done, Operator
from builderhelp.cli.options import DAY, operating
from builderhelp.cli.printing import json_option, print_json, print_table
from builderhelp.store.records import aliases

parcel = click.Group("parcel")


@parcel.command()
@click.argument("old")
@click.argument("new", nargs=-1)
@click.option("--since", type=DAY, metavar="DATE", help="When it was split or merged.")
@click.option("--remove", is_flag=True, help="Remove the alias: for these parcels, or else for all.")
@operating
async def alias(
    operator: Operator, old: str, new: tuple[str, ...], since: datetime | None, remove: bool
) -> Done:
    """Let an id from before a split or merger find the NEW parcels. It moves no row and grants nothing."""
    if remove:
        return await parcels.remove_alias(operator, old, new)
    return await parcels.add_alias(operator, old, new, since and since.date())


@parcel.command("aliases")
@json_option
@operating
async def list_aliases(operator: Operator, as_json: bool) -> None:
    """List the aliases."""
    found = await aliases.list_aliases(operator.records)
    if as_json:
        print_json(found)
    else:
        print_table(
            ("Alias", "Parcel", "Since", ""),
            [(one.alias, one.parcel, one.since, "renamed" * one.renamed) for one in found],
        )


@parcel.command()
@click.argument("old")
@click.argument("new")
@click.option("--allow-merges", is_flag=True, help="Go ahead though NEW is linked to other customers.")
@operating
async def rename(operator: Operator, old: str, new: str, allow_merges: bool) -> Done:
    """Move a job or parcel to its new id, with its rows, links and grants. Later imports follow."""
    return await parcels.rename_parcel(operator, old, new, allow_merges)


@parcel.command()
@click.argument("id", metavar="PARCEL_ID")
@click.option("--undo", is_flag=True, help="Show them again.")
@operating
async def suppress(operator: Operator, id: str, undo: bool) -> Done:
    """Hide a parcel's personal fields from every role, for an owner whom the law protects."""
    return await parcels.suppress_parcel(operator, id, not undo)
