"""Give a parcel another name, rename it, or suppress its personal fields."""

from datetime import datetime

import click

from builderhelp.api.errors import SiteError
from builderhelp.api.ids import split_parcel_id
from builderhelp.cli.options import on_site, opened
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.importer.lock import import_lock
from builderhelp.importer.summary import moves_summary
from builderhelp.site.folder import Site
from builderhelp.store.records import aliases, directory

command = click.Group("parcel", help=__doc__)


def _as_typed(typed: str) -> str:
    """A full id, not resolved: it may be an alias already."""
    jurisdiction, local_id = split_parcel_id(directory.checked_id("parcel id", typed))
    if jurisdiction is None or not local_id:
        raise SiteError(f'Write "{typed}" in full, as JURISDICTION:ID.')
    return f"{jurisdiction}:{local_id}"


@command.command()
@click.argument("old")
@click.argument("new", nargs=-1)
@click.option(
    "--since", type=click.DateTime(["%Y-%m-%d"]), metavar="DATE", help="When it was split or merged."
)
@click.option("--remove", is_flag=True, help="Remove the alias: for these parcels, or else for all.")
@on_site
async def alias(site: Site, old: str, new: tuple[str, ...], since: datetime | None, remove: bool) -> None:
    """Let an id from before a split or merger find the NEW parcels. It moves no row and grants nothing."""
    old = _as_typed(old)
    async with opened(site) as loaded:
        parcels = [await loaded.parcel_id(typed) for typed in new]
        if remove:
            if not await aliases.remove_alias(loaded.store.records, old, parcels):
                raise SiteError(f"{old} is no such alias. `parcel aliases` lists them.")
            click.echo(f"Removed the alias {old}.")
            return
        if not parcels or old in parcels:
            raise SiteError(f"Name the other parcels that {old} has become.")
        for parcel in parcels:
            if not await loaded.has_parcel(parcel):
                note(f"No imported source has a row for {parcel} yet.")
        if await loaded.has_parcel(old):
            note(f"{old} still has rows or links, so for those who reach it the id goes on meaning itself.")
        await aliases.add_alias(loaded.store.records, old, parcels, since and since.date())
    click.echo(f"{old} now leads to {', '.join(parcels)}.")


@command.command("aliases")
@json_option
@on_site
async def list_aliases(site: Site, as_json: bool) -> None:
    """List the aliases."""
    async with site.open_store() as store:
        found = await aliases.list_aliases(store.records)
    if as_json:
        print_json(found)
    else:
        rows = [(one.alias, one.parcel, one.since, "renamed" * one.renamed) for one in found]
        print_table(("Alias", "Parcel", "Since", ""), rows)


@command.command()
@click.argument("old")
@click.argument("new")
@click.option("--allow-merges", is_flag=True, help="Go ahead though NEW is linked to other customers.")
@on_site
async def rename(site: Site, old: str, new: str, allow_merges: bool) -> None:
    """Move a job or parcel to its new id, with its rows, links and grants. Later imports follow."""
    old = _as_typed(old)
    async with opened(site) as loaded, import_lock(site):
        records = loaded.services.records
        if not await loaded.has_parcel(old):
            leads_to = ", ".join(await records.aliased(old))
            raise SiteError(
                f"{old} already leads to {leads_to}." if leads_to else f"{old} has no rows or links."
            )
        resolved = await loaded.parcel_id(new)
        new = _as_typed(new) if resolved == old else resolved  # a rename may be taken back
        if new == old:
            raise SiteError(f"{old} has that id already.")
        ours, theirs = [{link.customer for link in await records.links_of_parcel(one)} for one in (old, new)]
        if theirs - ours and not allow_merges:
            raise SiteError(
                f"{new} is linked to {', '.join(sorted(theirs - ours))}, who would reach the rows of {old}. "
                "Check the id, and if it is right add --allow-merges."
            )
        renaming = await aliases.rename(loaded.store.records, old, new, loaded.today)
    click.echo(f"Renamed {old} to {new}. The old id is now an alias.")
    if renaming.sources:
        click.echo(f"Moved its rows in {', '.join(renaming.sources)}.")
    for line in moves_summary(renaming.moves):
        click.echo(line)


@command.command()
@click.argument("parcel", metavar="PARCEL_ID")
@click.option("--undo", is_flag=True, help="Show them again.")
@on_site
async def suppress(site: Site, parcel: str, undo: bool) -> None:
    """Hide a parcel's personal fields from every role, for an owner whom the law protects."""
    async with opened(site) as loaded:
        parcel = await loaded.parcel_id(parcel)
        if not await loaded.has_parcel(parcel):
            note(f"No imported source has a row for {parcel} yet. Check the id.")
        await directory.set_suppressed(loaded.store.records, parcel, not undo)
    click.echo(
        f"The personal fields of {parcel} are {'shown again' if undo else 'now hidden from every role'}."
    )
