"""Importing a list of customers, reading it again from where it came, and forgetting it."""

import asyncio
import os
import secrets
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack
from datetime import date

import msgspec
from msgspec import Struct

from builderhelp.admin.customers import shared_parcels
from builderhelp.admin.operator import Done, Operator
from builderhelp.api import SiteError
from builderhelp.api.ids import JURISDICTION
from builderhelp.importer.customer_list import Entry, read_entries
from builderhelp.importer.customer_sheet import Sheet, read_sheet
from builderhelp.importer.listed_links import Ending, plan_links, refuse_damaged_list
from builderhelp.importer.origins import Gathered, gathered, shown
from builderhelp.site.folder import import_lock
from builderhelp.site.open_site import OpenSite
from builderhelp.store.auth.revocations import erased_customers
from builderhelp.store.records import customer_lists
from builderhelp.store.records.aliases import renamed_ids
from builderhelp.store.records.customer_lists import CustomerList, ListOptions, StoredLink
from builderhelp.store.records.definitions import digest_of
from builderhelp.values.toml_file import blaming
from builderhelp.values.wording import counted

_NOTED = 5


class ListReport(Struct, frozen=True):
    lines: list[str]
    warnings: list[str]  # what someone should act on
    notes: list[str]


async def import_customers(
    operator: Operator,
    places: Sequence[str],
    given: ListOptions,
    *,
    force: bool,
    dry_run: bool,
    is_upload: bool = False,
) -> ListReport:
    """An option that is not given stays as it was at the last import from the same place."""
    if given.jurisdiction is not None and not JURISDICTION.fullmatch(given.jurisdiction):
        raise SiteError('A jurisdiction is lower-case letters, digits, "_" and "-".')
    async with gathered(places) as got:
        if is_upload:  # its file is not there to be read again
            got = msgspec.structs.replace(got, remembered=())
        lists = await customer_lists.read_lists(operator.records)
        earlier = next((one for one in lists if one.files and one.files == list(got.remembered)), None)
        options = msgspec.structs.replace(
            earlier.options if earlier else ListOptions(), **msgspec.to_builtins(given)
        )
        return await _take_in(operator, got, options, earlier, force=force, dry_run=dry_run)


async def reimport_customers(operator: Operator, listed: CustomerList) -> ListReport | None:
    """None if nothing has changed."""
    async with AsyncExitStack() as stack:
        try:
            got = await stack.enter_async_context(gathered(listed.files))
        except SiteError as error:
            raise SiteError(
                f"{error} If it is gone for good, give it to `customer import --forget`."
            ) from None
        if await _digest(operator, got) == listed.digest:
            return None
        return await _take_in(operator, got, listed.options, listed, is_unattended=True)


async def _digest(operator: Operator, got: Gathered) -> str:
    """Of the files, and of which parcel each job is on."""
    return digest_of(repr((got.digest, await renamed_ids(operator.records))))


async def forget_customer_list(operator: Operator, places: Sequence[str]) -> Done:
    lists = [one for one in await customer_lists.read_lists(operator.records) if one.files]
    typed = {*places, *(os.path.abspath(os.path.expanduser(place)) for place in places)}
    named = [one for one in lists if typed.intersection([*one.files, *map(shown, one.files)])]
    if not named:
        known = ", ".join(shown(one.files[0]) for one in lists) or "none"
        raise SiteError(f"No customer list came from {shown(places[0])}. Those that refresh reads: {known}.")
    for one in named:
        await customer_lists.forget_list(operator.records, one.id)
    await operator.record("forget customer list", shown(places[0]))
    return Done(f"refresh no longer reads {shown(places[0])}. Its customers and links stay.")


async def _take_in(
    operator: Operator,
    got: Gathered,
    options: ListOptions,
    earlier: CustomerList | None,
    *,
    force: bool = False,
    dry_run: bool = False,
    is_unattended: bool = False,
) -> ListReport:
    site, database = await operator.site(), operator.records
    with blaming(got.name):
        sheet = await asyncio.to_thread(read_sheet, got.paths, options)
        if earlier and is_unattended:
            _refuse_lost_columns(earlier, sheet)
    async with import_lock(operator.folder):
        today, stored = site.today, await customer_lists.read_links(database)
        # Only an operator's own command may bring back someone who was erased.
        is_erased = await erased_customers(database) if is_unattended else None
        entries, names = await read_entries(site, got.name, sheet, options, stored, is_erased)
        earlier = earlier or _edition_of(await customer_lists.read_lists(database), sheet, entries, stored)
        own = [one for one in stored if earlier and one.made_by == earlier.id]
        changes, endings = plan_links(entries, names, own, today)
        if earlier and not force:
            with blaming(got.name):
                refuse_damaged_list(earlier, sheet, own, changes, endings, today)
        listed = CustomerList(
            id=earlier.id if earlier else secrets.token_hex(6),
            files=list(got.remembered),
            digest=await _digest(operator, got),
            options=options,
            headings=sheet.headings,
            tally=sheet.tally,
        )
        parcels = dict.fromkeys(link.parcel for link in changes.named)
        notes = [*sheet.notes, *await _without_rows(site, parcels)]
        if not dry_run:
            await customer_lists.apply_list(database, listed, changes, stored, today)

    before = {(one.link.customer, one.link.parcel) for one in stored if not one.dropped}
    new = [link for link in changes.named if (link.customer, link.parcel) not in before]
    taken = f"{counted(len(names), 'customer')} and {counted(len(changes.named), 'link')}"
    lines = [f"{'Would take' if dry_run else 'Took'} in {taken} from {got.name}."]
    lines += _account(entries, endings, today, dry_run)
    if earlier and earlier.files and earlier.files != listed.files:
        lines.append(f"For refresh, it takes the place of {shown(earlier.files[0])}.")
    warnings = list(_unlinked(entries))
    if not dry_run:
        touched = [*changes.named, *(one.link for one in endings)]
        await operator.record(
            "import customers",
            got.name + f", which ended {counted(len(endings), 'link')}" * bool(endings),
            [link.parcel for link in touched],
            [*names, *(link.customer for link in touched)],
        )
        together = {(link.customer, link.parcel) for link in changes.named}
        warnings += await shared_parcels(operator, new, together)
    return ListReport(lines, warnings, notes)


def _refuse_lost_columns(earlier: CustomerList, sheet: Sheet) -> None:
    for key, heading in earlier.headings.items():
        if key not in sheet.headings:
            raise SiteError(
                f'it looks damaged: the column "{heading}" is gone. Export it again, or if that is meant, '
                "give it to `customer import` once."
            )


def _edition_of(
    lists: Iterable[CustomerList], sheet: Sheet, entries: Iterable[Entry], stored: Sequence[StoredLink]
) -> CustomerList | None:
    """A file of another name is the same list if it heads its buyers alike, and has most of its homes."""
    homes = {home for entry in entries for home in entry.homes}
    for one in lists:
        links = [link for link in stored if link.made_by == one.id]
        is_alike = one.headings.get("customer") == sheet.headings.get("customer")
        found = sum(link.link.parcel in homes or link.job in homes for link in links)
        if is_alike and found * 2 > len(links):
            return one
    return None


async def _without_rows(site: OpenSite, parcels: Collection[str]) -> list[str]:
    unknown = [parcel for parcel in parcels if not await site.has_parcel(parcel)]
    some = ", ".join(unknown[:_NOTED])
    return [f"No imported source has a row yet for {len(unknown)} of the parcels: {some}."] * bool(unknown)


def _account(
    entries: Sequence[Entry], endings: Iterable[Ending], today: date, dry_run: bool
) -> Iterator[str]:
    if unsold := [one.line.unsold_as for one in entries if one.homes and not one.line.is_sold]:
        words = [f'"{word}"' for word in dict.fromkeys(unsold) if word]  # one might be a surname
        written = f" ({', '.join(words[: 4 * _NOTED])})" * bool(words)
        yield f"Passed over {counted(len(unsold), 'home')} with no buyer{written}."
    for one in endings:
        verb = "Would end" if dry_run else "Ended"
        yield f"{verb} the link of {one.link.customer} to {one.link.parcel} on {today}: {one.cause}."
    housed = {one.customer for one in entries if one.parcel and one.customer}
    for entry in entries:
        if entry.line.is_sold and (entry.doubt or entry.customer not in housed):
            where = ", ".join(filter(None, [entry.line.place, entry.parcel]))
            yield f"Left unlinked: {entry.buyer} ({where}): {entry.doubt or 'the row has no parcel or job'}."


def _unlinked(entries: Iterable[Entry]) -> Iterator[str]:
    if doubted := [one for one in entries if one.doubt and one.parcel]:
        some = "; ".join(f"{one.buyer} at {one.parcel}, as {one.doubt}" for one in doubted[:_NOTED])
        yield (
            f"Left {counted(len(doubted), 'buyer')} unlinked: {some}{'; ...' * (len(doubted) > _NOTED)}. "
            "Mend the list, so that each person has an id of their own. Or run `customer link ID PARCEL_ID`, "
            "after `customer add ID --name NAME` for someone new."
        )
