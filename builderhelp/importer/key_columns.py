"""The columns that say what a row is about, and a suggestion where they are missing or misnamed."""

import re
from collections.abc import Callable, Collection, Sequence
from difflib import get_close_matches

from msgspec import Struct

from builderhelp.api.errors import SiteError
from builderhelp.api.ids import JOB, is_placeholder
from builderhelp.importer.formats.grid import Column, columns_named, fold
from builderhelp.importer.formats.table import JOINT, Batch, Table

CountKnown = Callable[[Collection[str]], int]  # how many of these ids are the site's parcels

_PARCEL_HEADINGS = [
    re.compile(pattern)
    for pattern in (
        r"(tax)?parcel(id|no|num|number)?|apn|pin|parid|sbl|bbl|geocode|folio(no|number)?|printkey",
        r".*(parcel|apn|sbl|bbl|folio|taxlot|maplot|taxmap|taxkey|propertyid|geoid).*|pin\d*|pid|tmk|tms",
        r"(lot|job)(id|no|num|number)?",
    )
]
_BREAK_AFTER_DASH = re.compile(r"(?<=-)\n")


class KeyNames(Struct, frozen=True, kw_only=True):
    parcel: tuple[str, ...] = ()
    customer: str | None = None
    jurisdiction: str | None = None
    job: str | None = None  # the column that names a job which has no parcel yet

    def wanted(self) -> list[str]:
        return [name for name in (*self.parcel, self.customer, self.jurisdiction, self.job) if name]


class KeyColumns(Struct, frozen=True, kw_only=True):
    """Positions in a table."""

    parcel: tuple[int, ...]
    customer: int | None
    jurisdiction: int | None
    job: int | None

    def identifying(self) -> tuple[int, ...]:
        return self.parcel or (() if self.customer is None else (self.customer,))

    def all(self) -> set[int]:
        return {key for key in (*self.parcel, self.customer, self.jurisdiction, self.job) if key is not None}

    def ids(self, batch: Batch) -> list[str]:
        """Each row's parcel id as written, or its customer's where the source has no parcels."""
        parts = [batch.columns[key] for key in self.identifying()]
        ids = (
            parts[0] if len(parts) == 1 else ["-".join(filter(None, row)) for row in zip(*parts, strict=True)]
        )
        if "\n" in (text := JOINT.join(ids)):  # a long id, wrapped to fit its cell
            ids = _BREAK_AFTER_DASH.sub("", text).replace("\n", " ").split(JOINT)
        if self.job is None:
            return ids
        return [
            f"{JOB}:{job}" if is_placeholder(written) and not is_placeholder(job) else written
            for written, job in zip(ids, batch.columns[self.job], strict=True)
        ]


def find_keys(table: Table, names: KeyNames, count_known: CountKnown) -> KeyColumns:
    def position(name: str, option: str) -> int:
        found = columns_named(name, table.columns)
        if len(found) == 1:
            return table.columns.index(found[0])
        if found:
            raise SiteError(f'{len(found)} columns are headed "{name}". Rename all but the one for {option}.')
        likely = _close_heading(name, table.columns)
        if option == "--parcel" and len(names.parcel) == 1:
            likely = likely or _likely_parcel(table, count_known)
        raise SiteError(f'it has no column "{name}". {_advice(option, likely, table.columns)}')

    if not names.parcel and not names.customer:
        advice = _advice("--parcel", _likely_parcel(table, count_known), table.columns)
        raise SiteError(f"say which column holds the parcel id. {advice}")
    return KeyColumns(
        parcel=tuple(position(name, "--parcel") for name in names.parcel),
        customer=position(names.customer, "--customer") if names.customer else None,
        jurisdiction=position(names.jurisdiction, "--jurisdiction-column") if names.jurisdiction else None,
        job=position(names.job, "--job") if names.job else None,
    )


def refuse_overlooked_parcel(columns: Sequence[Column]) -> None:
    for column in columns:
        if any(pattern.fullmatch(fold(column.heading)) for pattern in _PARCEL_HEADINGS[:2]):
            raise SiteError(
                f'say which column holds the parcel id. Try --parcel "{column.heading}". '
                "To key it on the customer alone, leave out --jurisdiction."
            )


def named(name: str, columns: Sequence[Column], option: str) -> list[Column]:
    """The columns that an option names. A slip must not pass: it would leave a field unlabelled."""
    if found := columns_named(name, columns):
        return found
    raise SiteError(f'it has no column "{name}". {_advice(option, _close_heading(name, columns), columns)}')


def _close_heading(name: str, columns: Sequence[Column]) -> str | None:
    headings = {fold(column.heading): column.heading for column in columns if column.heading}
    close = get_close_matches(fold(name), headings, n=1, cutoff=0.7)
    return headings[close[0]] if close else None


def _likely_parcel(table: Table, count_known: CountKnown) -> str | None:
    """The column with the most ids that the site knows, or else the one headed most like a parcel id."""
    if batch := next(table.batches, None):
        known = [count_known(set(cells[:200])) for cells in batch.columns]
        if max(known):
            return table.columns[known.index(max(known))].heading
    return likely_parcel_heading([column.heading for column in table.columns])


def likely_parcel_heading(headings: Sequence[str]) -> str | None:
    return next(
        (one for pattern in _PARCEL_HEADINGS for one in headings if pattern.fullmatch(fold(one))), None
    )


def _advice(option: str, likely: str | None, columns: Sequence[Column]) -> str:
    headings = [f'"{column.heading[:60]}"' for column in columns if column.heading]
    listing = f"Its columns are {', '.join(headings[:60])}{' and more' * (len(headings) > 60)}."
    return f'Try {option} "{likely}". {listing}' if likely else f"Give {option} one that it has. {listing}"
