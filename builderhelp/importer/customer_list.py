"""The lines of a customer list, in the site's ids for customers and parcels.

It decides who sees a home, so a doubtful buyer is left unlinked, and a bad line stops the whole file.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import date

from msgspec import Struct
from msgspec.structs import replace

from builderhelp.api import SiteError
from builderhelp.api.ids import JOB, is_placeholder, split_parcel_id
from builderhelp.importer.buyers import NamedRow, customers_named, is_another_name
from builderhelp.importer.customer_sheet import Line, Sheet
from builderhelp.importer.row_filter import is_damaged
from builderhelp.site.open_site import OpenSite
from builderhelp.store.records import directory
from builderhelp.store.records.customer_lists import ListOptions, StoredLink
from builderhelp.values.columns import fold
from builderhelp.values.conventions import order_shown_by
from builderhelp.values.dates import DateOrder, moment_of

_MAX_FAULTS = 20
_MOST_JOINT_BUYERS = 4


class Entry(Struct, kw_only=True):
    """A line, in the site's ids."""

    line: Line
    parcel: str | None = None  # what its buyer is linked to
    job: str | None = None  # job:N, though the job has its parcel
    is_job_apart: bool = True  # the site has not put the job on a parcel
    job_is_on: str | None = None  # by the job sheet, where the line gives another parcel
    tract: str | None = None  # the line's parcel, where other buyers' jobs are on it too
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
    for line in _with_own_jobs(sheet.lines):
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
    _leave_tracts(entries)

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
    given = {(entry.job, entry.parcel) for entry in entries}  # a job may span several parcels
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
        if entry.customer and entry.tract and entry.parcel == entry.tract:
            entry.doubt = "other buyers' jobs are on that parcel too"
        elif entry.customer and entry.job_is_on and (entry.job, entry.job_is_on) not in given:
            entry.doubt = f"the site has {entry.job} on {entry.job_is_on}"
        if line.is_sold and is_erased and is_erased(entry.buyer):
            entry.customer, entry.doubt, entry.line = None, "", Line(place=line.place)
    return entries, {one.customer: names.get(one.customer) for one in entries if one.customer}


def _with_own_jobs(lines: Sequence[Line]) -> list[Line]:
    """A number on several buyers' homes is a community's, or a slip. It would show each the other's."""
    buyers: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for line in lines:
        if line.job and line.is_sold and not line.until:
            buyers[line.job][line.buyer].add(fold(line.parcel))
    shared = {
        job
        for job, parcels in buyers.items()
        if len(parcels) > _MOST_JOINT_BUYERS or len(set(map(frozenset, parcels.values()))) > 1
    }
    return [replace(line, job="") if line.job in shared else line for line in lines]


def _leave_tracts(entries: Sequence[Entry]) -> None:
    """Until a tract is split, its lots all bear its number. A buyer stays on their job, if that is apart."""
    jobs: defaultdict[str, defaultdict[str, set[str]]] = defaultdict(lambda: defaultdict(set))
    for one in entries:
        if one.parcel and one.job and not one.until:
            jobs[one.parcel][one.job].update([fold(one.line.buyer)] * one.line.is_sold)
    # One other job with no buyer may be this home's own, from a contract that fell through.
    tracts = {
        parcel
        for parcel, own in jobs.items()
        if len({frozenset(buyers) for buyers in own.values() if buyers or len(own) > 2}) > 1
    }
    for one in entries:
        if one.job and one.parcel in tracts:
            one.tract, one.homes = one.parcel, frozenset([one.job])
            one.parcel = one.job if one.is_job_apart else one.parcel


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
    if of_job not in (None, entry.parcel) and split_parcel_id(of_job or "")[0] != JOB:
        entry.job_is_on = of_job
    entry.is_job_apart = of_job == entry.job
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
        if of_job and (county := split_parcel_id(of_job)[0]) != JOB:
            return f"{county}:{written}"  # at odds with the job sheet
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
