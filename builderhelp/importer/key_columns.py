"""The columns that say what a row is about, and a suggestion where they are missing or misnamed."""

import re
from collections.abc import Sequence

from msgspec import Struct

from builderhelp.api import SiteError
from builderhelp.api.ids import JOB, is_placeholder
from builderhelp.importer.formats.table import Batch, Table
from builderhelp.values.columns import (
    CountKnown,
    TableColumn,
    advice_on,
    close_column,
    columns_named,
    joined_id,
    likely_parcel,
    plain_parcel,
)
from builderhelp.values.survey import JOINT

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
        ids = parts[0] if len(parts) == 1 else list(map(joined_id, zip(*parts, strict=True)))
        if "\n" in (text := JOINT.join(ids)):  # a long id, wrapped to fit its cell
            ids = _BREAK_AFTER_DASH.sub("", text).replace("\n", " ").split(JOINT)
        if self.job is None:
            return ids
        return [
            f"{JOB}:{job}" if is_placeholder(written) and not is_placeholder(job) else written
            for written, job in zip(ids, batch.columns[self.job], strict=True)
        ]


def _likely_parcel(table: Table, count_known: CountKnown) -> TableColumn | None:
    first = next(table.batches, None)
    return likely_parcel(table.columns, first.columns if first else [[] for _ in table.columns], count_known)


def find_keys(table: Table, names: KeyNames, count_known: CountKnown) -> KeyColumns:
    def position(name: str, option: str) -> int:
        found = columns_named(name, table.columns)
        if len(found) == 1:
            return table.columns.index(found[0])
        if found:
            raise SiteError(f'{len(found)} columns are headed "{name}". Rename all but the one for {option}.')
        likely = close_column(name, table.columns)
        if option == "--parcel" and len(names.parcel) == 1:
            likely = likely or _likely_parcel(table, count_known)
        raise SiteError(f'it has no column "{name}". {advice_on(option, likely, table.columns)}')

    if not names.parcel and not names.customer:
        advice = advice_on("--parcel", _likely_parcel(table, count_known), table.columns)
        raise SiteError(f"say which column holds the parcel id. {advice}")
    return KeyColumns(
        parcel=tuple(position(name, "--parcel") for name in names.parcel),
        customer=position(names.customer, "--customer") if names.customer else None,
        jurisdiction=position(names.jurisdiction, "--jurisdiction-column") if names.jurisdiction else None,
        job=position(names.job, "--job") if names.job else None,
    )


def refuse_overlooked_parcel(columns: Sequence[TableColumn]) -> None:
    if column := plain_parcel(columns):
        raise SiteError(
            f'say which column holds the parcel id. Try --parcel "{column.heading}". '
            "To key it on the customer alone, leave out --jurisdiction."
        )
