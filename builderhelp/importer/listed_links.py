"""Which links a customer list makes and ends, and when that is too many to be meant."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date

from msgspec import Struct

from builderhelp.access.reach import Link
from builderhelp.api import SiteError
from builderhelp.api.ids import JOB
from builderhelp.importer.customer_list import Entry
from builderhelp.importer.customer_sheet import Sheet
from builderhelp.importer.damage import ENOUGH, cut_short
from builderhelp.store.records.customer_lists import CustomerList, LinkChanges, StoredLink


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
        if entry.customer and entry.parcel and not entry.doubt:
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
        cause = f"the list now names {buyers or 'no buyer'}"
        if theirs:
            cause = (
                "other jobs share that parcel"
                if theirs[0].tract
                else f"their job is now on {theirs[0].parcel}"
            )
        endings.append(Ending(link, cause))
        # One who never held the home is no former owner of it.
        (changes.removed if theirs or not link.has_begun(today) else changes.ended).append(link)
    return changes, endings


def _is_still_theirs(row: Entry, link: Link) -> bool:
    """Unless the row now gives its job another parcel, or shares it with other homes."""
    is_sure = not (row.doubt or (row.parcel or "").startswith(f"{JOB}:"))
    return link.parcel != row.tract and (link.parcel in (row.parcel, row.job) or not is_sure)


def refuse_damaged_list(
    earlier: CustomerList,
    sheet: Sheet,
    own: Sequence[StoredLink],
    changes: LinkChanges,
    endings: Sequence[Ending],
    today: date,
) -> None:
    """A column that was emptied, or sorted apart from the others, looks like every buyer leaving at once."""
    faults = list(cut_short(earlier.tally, sheet.tally, 0))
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
