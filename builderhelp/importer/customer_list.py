"""Spreadsheets of customers with the parcels that they hold, and of people to invite.

These decide who sees a home, so no row is set aside and no date is guessed: any doubt stops the whole file.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import date
from pathlib import Path

from msgspec import Struct

from builderhelp.access.reach import Link
from builderhelp.api import SiteError
from builderhelp.api.ids import JURISDICTION, is_placeholder, split_parcel_id
from builderhelp.importer.formats.files import open_grid
from builderhelp.importer.formats.table import Batch, read_table
from builderhelp.importer.row_filter import is_damaged
from builderhelp.oauth.accounts import user_name
from builderhelp.site.open_site import OpenSite
from builderhelp.store.records.directory import checked_id, checked_name
from builderhelp.values.columns import TableColumn, fold, require_columns
from builderhelp.values.conventions import order_shown_by
from builderhelp.values.dates import DateOrder, moment_of
from builderhelp.values.toml_file import blaming

_MAX_FAULTS = 20
_USUAL_HEADINGS = {
    "customer": ("customer", "customerid", "customerno", "customernumber"),
    "name": ("name", "customername"),
    "parcel": ("parcel", "parcelid", "parcelno", "parcelnumber"),
    "since": ("from", "since", "fromdate"),
    "until": ("until", "to", "untildate", "todate"),
}


class CustomerList(Struct):
    names: dict[str, str | None]
    links: list[Link]
    without_rows: list[str]  # parcels that nothing else on the site knows


class _Line(Struct, kw_only=True):
    place: str
    is_overlong: bool
    customer: str
    name: str = ""
    parcel: str = ""
    since: str = ""
    until: str = ""


async def read_customer_list(
    site: OpenSite,
    path: Path,
    headings: Mapping[str, str | None],
    jurisdiction: str | None,
    dates: DateOrder | None,
    sheet: str | None,
) -> CustomerList:
    """`headings` names the column for each key of `_USUAL_HEADINGS` that is not headed in a usual way."""
    if jurisdiction is not None and not JURISDICTION.fullmatch(jurisdiction):
        raise SiteError('A jurisdiction is lower-case letters, digits, "_" and "-".')
    with blaming(str(path)):
        lines = _read_lines(path, headings, sheet)
    dates = dates or order_shown_by(cell for line in lines for cell in (line.since, line.until))

    names: dict[str, str | None] = {}
    links: dict[tuple[str, str], Link] = {}
    faults = []
    for line in lines:
        try:
            customer, name = _customer(line)
            if name and names.get(customer) not in (None, name):
                raise SiteError(f'{customer} is named both "{names[customer]}" and "{name}". Keep one.')
            names[customer] = name or names.get(customer)
            link = await _link(site, line, customer, jurisdiction, dates)
            if link is not None and links.setdefault((customer, link.parcel), link) != link:
                raise SiteError(f"{customer} is linked to {link.parcel} above, with other dates. Keep one.")
        except SiteError as error:
            faults.append(f"{path}, {line.place}: {error}")
    if faults:
        more = [f"And {len(faults) - _MAX_FAULTS:,} more."] if len(faults) > _MAX_FAULTS else []
        raise SiteError("\n".join([*faults[:_MAX_FAULTS], *more, "Nothing was changed."]))

    parcels = dict.fromkeys(parcel for _, parcel in links)
    unknown = [parcel for parcel in parcels if not await site.has_parcel(parcel)]
    return CustomerList(names, list(links.values()), unknown)


def _read_lines(path: Path, headings: Mapping[str, str | None], sheet: str | None) -> list[_Line]:
    wanted = [heading for heading in headings.values() if heading]
    with open_grid(path, wanted, sheet) as grid:
        table = read_table(grid, wanted)
        found = {key: _position(key, headings.get(key), table.columns) for key in _USUAL_HEADINGS}
        positions = {key: position for key, position in found.items() if position is not None}
        batches = list(table.batches)
        if "parcel" in positions and headings.get("since") is None and headings.get("until") is None:
            _refuse_unread_dates(table.columns, positions, batches)
        lines = [
            _Line(
                place=f"{grid.place} {number}",
                is_overlong=number in batch.overlong,
                **{key: batch.columns[position][row] for key, position in positions.items()},
            )
            for batch in batches
            for row, number in enumerate(batch.lines)
            if any(column[row] for column in batch.columns)
        ]
    if not lines:
        raise SiteError("it has no rows below its header.")
    return lines


def _refuse_unread_dates(
    columns: Sequence[TableColumn], positions: Mapping[str, int], batches: Sequence[Batch]
) -> None:
    """A day of sale that was passed over would leave the seller seeing the home."""
    if "until" in positions:
        return
    for position, column in enumerate(columns):
        cells = [cell for batch in batches for cell in batch.columns[position] if cell]
        if position not in positions.values() and cells and all(moment_of(cell, False) for cell in cells):
            raise SiteError(
                f'the column "{column.heading}" holds dates. Name it with --from or --until, '
                'or give --until "" if it is neither.'
            )


def _position(key: str, heading: str | None, columns: Sequence[TableColumn]) -> int | None:
    option = "--from" if key == "since" else f"--{key}"
    if heading == "" and key != "customer":
        return None
    found = [column for column in columns if fold(column.heading) in _USUAL_HEADINGS[key]]
    if heading or (key == "customer" and not found):
        found = require_columns(heading or key, columns, option)
    if len(found) > 1:
        raise SiteError(
            f"{len(found)} columns could be the one for {option}. Name one, or rename the others."
        )
    return columns.index(found[0]) if found else None


def _customer(line: _Line) -> tuple[str, str]:
    if line.is_overlong:
        raise SiteError("It has more cells than the header. Put quotes around a name that holds a comma.")
    if is_placeholder(line.customer):
        raise SiteError("It names no customer. Give it an id, or delete it.")
    return checked_id("customer id", line.customer), checked_name(line.name)


async def _link(
    site: OpenSite, line: _Line, customer: str, jurisdiction: str | None, dates: DateOrder | None
) -> Link | None:
    since, until = _day(line.since, dates), _day(line.until, dates)
    if not line.parcel:
        return None
    if is_damaged(split_parcel_id(line.parcel)[1]):
        raise SiteError(
            f'"{line.parcel}" has lost its digits. Format the column as text, and export it again.'
        )
    if since and until and until < since:
        raise SiteError(f"It ends on {until}, before it begins on {since}.")
    is_bare = split_parcel_id(line.parcel)[0] is None
    typed = f"{jurisdiction}:{line.parcel}" if jurisdiction and is_bare else line.parcel
    return Link(customer, await site.parcel_id(typed, gives_reach=True), since, until)


def _day(cell: str, dates: DateOrder | None) -> date | None:
    if not cell:
        return None
    moment = moment_of(cell, expected=True)
    if moment is not None and dates is None and moment.day_first != moment.month_first:
        raise SiteError(f'"{cell}" can be read two ways. Give --dates month-first or --dates day-first.')
    day = moment and (moment.day_first if dates == "day-first" else moment.month_first)
    if not day:
        raise SiteError(f'"{cell[:50]}" is not a date. Write it as 2025-06-30, or leave it empty.')
    return date.fromisoformat(day)


def read_people_list(file: Path, usual_role: str | None) -> dict[tuple[str, str], list[str]]:
    """The customers of each person and role."""
    customers: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    with blaming(str(file)), open_grid(file, ["email"]) as grid:
        table = read_table(grid, ["email"])
        headings = [column.field for column in table.columns]
        if "email" not in headings:
            raise SiteError(f'it has no column "email", only {", ".join(headings)}.')
        for batch in table.batches:
            for line, *cells in zip(batch.lines, *batch.columns, strict=True):
                row = dict(zip(headings, cells, strict=True))
                role = row.get("role") or usual_role
                if not (role and row["email"]) or line in batch.overlong:
                    raise SiteError(f"row {line} needs an email, a role or --role, and no cell to spare.")
                customers[user_name(row["email"]), role] += filter(None, [row.get("customer")])
    return customers
