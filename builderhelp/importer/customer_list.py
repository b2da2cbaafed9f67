"""What a list of customers does to the site's links.

It decides who sees a home, so a doubtful buyer is left unlinked, and a bad line stops the whole file.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import date

from msgspec import Struct

from builderhelp.access.reach import Link
from builderhelp.api import SiteError
from builderhelp.api.ids import JOB, is_placeholder, split_parcel_id
from builderhelp.importer.buyers import NamedRow, customers_named, is_another_name
from builderhelp.importer.customer_sheet import Line, Sheet
from builderhelp.importer.damage import ENOUGH, _cut_short
from builderhelp.importer.row_filter import is_damaged
from builderhelp.site.open_site import OpenSite
from builderhelp.store.records import directory
from builderhelp.store.records.customer_lists import CustomerList, LinkChanges, ListOptions, StoredLink
from builderhelp.values.columns import fold
from builderhelp.values.conventions import order_shown_by
from builderhelp.values.dates import DateOrder, moment_of

_MAX_FAULTS = 20


class Entry(Struct, kw_only=True):
    """A line, in the site's ids."""

    line: Line
    parcel: str | None = None  # what its buyer is linked to
    job: str | None = None  # job:N, though the job has its parcel
    homes: frozenset[str] = frozenset()  # each id under which its home may be linked
    since: date | None = None
    until: date | None = None
    customer: str | None = None
    doubt: str = ""  # why its buyer is left unlinked

    @property
    def buyer(self) -> str:
        return self.customer or self.line.by_name or self.line.name or self.line.customer


class _Faults(list[str]):
    @contextmanager
    def of(self, line: Line) -> Iterator[None]:
        try:
            yield
        except SiteError as error:
            self.append(f"{line.place}: {error}")

    def refuse(self, file: str) -> None:
        if self:
            more = [f"And {len(self) - _MAX_FAULTS:,} more."] if len(self) > _MAX_FAULTS else []
            named = (f"{file}, {fault}" for fault in self[:_MAX_FAULTS])
            raise SiteError("\n".join([*named, *more, "Nothing was changed."]))


async def read_entries(
    site: OpenSite,
    file: str,
    sheet: Sheet,
    options: ListOptions,
    stored: Sequence[StoredLink],
    is_erased: Callable[[str], bool] | None,
) -> tuple[list[Entry], dict[str, str | None]]:
    """The sheet's lines, and the customers to add or rename."""
    dates = options.dates or order_shown_by(cell for line in sheet.lines for cell in (line.since, line.until))
    known = {one.id: one.name for one in await directory.list_customers(site.store.records)}
    entries, faults = [], _Faults()
    names: dict[str, str] = {}
    dated: dict[tuple[str, str | None], tuple[date | None, date | None]] = {}
    for line in sheet.lines:
        with faults.of(line):
            entries.append(entry := await _entry(site, line, options.jurisdiction, dates))
            name = directory.checked_name(line.name)
            if line.customer and name and fold(names.setdefault(line.customer, name)) != fold(name):
                raise SiteError(
                    f'{line.customer} is named both "{names[line.customer]}" and "{name}". Keep one.'
                )
            if buyer := line.customer or line.by_name:
                directory.checked_id("customer id", buyer)
                days = entry.since, entry.until
                if entry.parcel and dated.setdefault((buyer, entry.parcel), days) != days:
                    raise SiteError(f"{buyer} is linked to {entry.parcel} above, with other dates. Keep one.")
    faults.refuse(file)

    granted = {grant.customer for grant in await directory.list_grants(site.store.records) if grant.customer}
    by_name = [entry for entry in entries if entry.line.by_name]
    rows = [NamedRow(one.line.by_name, one.homes, one.line.contacts) for one in by_name]
    in_use = granted.union(one.link.customer for one in stored)
    for entry, customer in zip(by_name, customers_named(rows, known, stored, in_use), strict=True):
        entry.customer = customer
        if customer is None and entry.parcel:
            entry.doubt = "another home's buyer has that name, and may be someone else"
        elif customer and customer not in known:
            names[customer] = entry.line.name or customer
    for entry in entries:
        line = entry.line
        if line.customer and sheet.is_job_sheet and is_another_name(known.get(line.customer, ""), line.name):
            entry.doubt = f"the id {line.customer} is that of {known[line.customer]}"
        elif line.customer:
            entry.customer = line.customer
        elif line.is_sold and not line.by_name:
            holders = (one.link.customer for one in stored if one.link.parcel in entry.homes)
            entry.customer = next((one for one in holders if fold(known[one]) == fold(line.name)), None)
            entry.doubt = "" if entry.customer else "the row has no id for them"
        if entry.customer and is_erased and is_erased(entry.customer):
            entry.customer, entry.line = None, Line(place=line.place)
    return entries, {one.customer: names.get(one.customer) for one in entries if one.customer}


async def _entry(site: OpenSite, line: Line, jurisdiction: str | None, dates: DateOrder | None) -> Entry:
    if line.fault:
        raise SiteError(line.fault)
    entry = Entry(line=line, since=_day(line.since, dates), until=_day(line.until, dates))
    if entry.since and entry.until and entry.until < entry.since:
        raise SiteError(f"It ends on {entry.until}, before it begins on {entry.since}.")
    of_job = None
    try:
        if line.job:
            entry.job = f"{JOB}:{line.job.removeprefix(f'{JOB}:')}"
            entry.parcel = of_job = await site.parcel_id(entry.job, gives_reach=True)
        if line.parcel:
            entry.parcel = await _parcel(site, line.parcel, jurisdiction, of_job)
    except SiteError:
        if line.is_sold:
            raise
    entry.homes = frozenset(filter(None, (entry.parcel, of_job, entry.job)))
    return entry


async def _parcel(site: OpenSite, written: str, jurisdiction: str | None, of_job: str | None) -> str:
    place, local_id = split_parcel_id(written)
    if is_damaged(local_id):
        raise SiteError(f'"{written}" has lost its digits. Format the column as text, and export it again.')
    if place or jurisdiction:
        typed = written if place else f"{jurisdiction}:{written}"
        return await site.parcel_id(typed, gives_reach=True)
    if of_job and fold(split_parcel_id(of_job)[1]) == fold(written):
        return of_job  # which settles the county of a number that two of them have
    try:
        parcel = await site.parcel_id(written, gives_reach=True)
        if of_job and parcel.startswith(f"{JOB}:"):
            raise SiteError(f'No parcel "{written}".')  # only another job of that number
    except SiteError as error:
        if of_job and await site.has_parcel(of_job):
            return of_job  # until a source brings the parcel
        raise SiteError(f"{error} For a whole list of bare ids, give --jurisdiction.") from None
    return parcel


def _day(cell: str, dates: DateOrder | None) -> date | None:
    if is_placeholder(cell):
        return None
    moment = moment_of(cell, expected=True)
    if moment is not None and dates is None and moment.day_first != moment.month_first:
        raise SiteError(f'"{cell}" can be read two ways. Give --dates month-first or --dates day-first.')
    day = moment and (moment.day_first if dates == "day-first" else moment.month_first)
    if not day:
        raise SiteError(f'"{cell[:50]}" is not a date. Write it as 2025-06-30, or leave it empty.')
    return date.fromisoformat(day)


class Ending(Struct, frozen=True):
    link: Link
    cause: str


def plan_links(
    entries: Sequence[Entry], names: Mapping[str, str | None], own: Sequence[StoredLink], today: date
) -> tuple[LinkChanges, list[Ending]]:
    """`own` are the links that this list made. One whose home is no longer on it stays."""
    changes, endings = LinkChanges(names=dict(names)), []
    about: defaultdict[str, list[Entry]] = defaultdict(list)
    for entry in entries:
        if entry.customer and entry.parcel:
            changes.named[Link(entry.customer, entry.parcel, entry.since, entry.until)] = entry.job
        for home in entry.homes:
            about[home].append(entry)
    for one in own:
        link = one.link
        rows = about[link.parcel] + about[one.job or ""]
        theirs = [row for row in rows if row.customer == link.customer]
        if (
            not rows
            or (link.until or date.max) <= today
            or any(_is_still_theirs(row, link) for row in theirs)
        ):
            continue
        buyers = " and ".join(dict.fromkeys(row.buyer for row in rows if row.line.is_sold))
        cause = (
            f"their job is now on {theirs[0].parcel}"
            if theirs
            else f"the list now names {buyers or 'no buyer'}"
        )
        endings.append(Ending(link, cause))
        # One who never held the home is no former owner of it.
        (changes.removed if theirs or not link.has_begun(today) else changes.ended).append(link)
    return changes, endings


def _is_still_theirs(row: Entry, link: Link) -> bool:
    """Unless the row now gives its job another parcel."""
    return link.parcel in (row.parcel, row.job) or (row.parcel or "").startswith(f"{JOB}:")


def refuse_damaged_list(
    earlier: CustomerList,
    sheet: Sheet,
    own: Sequence[StoredLink],
    changes: LinkChanges,
    endings: Sequence[Ending],
    today: date,
) -> None:
    """A column that was emptied, or sorted apart from the others, looks like every buyer leaving at once."""
    faults = list(_cut_short(earlier.tally, sheet.tally, 0))
    ending, held = len(endings), sum(today < (one.link.until or date.max) for one in own)
    is_many = ending >= ENOUGH and ending * 10 > held
    if is_many or (ending == held and ending > (2 if changes.named else 1)):
        some = "; ".join(f"{one.link.customer} at {one.link.parcel}, as {one.cause}" for one in endings[:3])
        faults.append(f"it would end {ending:,} of its {held:,} links ({some})")
    if faults:
        raise SiteError(
            f"it looks damaged: {'; '.join(faults)}. Export it again, or if that is meant, "
            "give it to `customer import` with --force."
        )
