"""What an import is asked to do."""

from collections.abc import Callable, Collection, Mapping, Sequence

from msgspec import Struct

from builderhelp.api import Kind, SiteError
from builderhelp.api.offers import Ownership
from builderhelp.values.dates import DateOrder
from builderhelp.values.numbers import DecimalMark

# The stage, and the share of the whole import that is done. It may be called from another thread.
Progress = Callable[[str, float], None]

# Given columns that nothing vouches for, each with some of its cells: the headings of those to show.
AskToShow = Callable[[Mapping[str, Sequence[str]]], Collection[str]]


class Undecided(SiteError):
    """Which values of a column count is for the operator to say."""

    def __init__(self, message: str, column: str, values: Sequence[str]) -> None:
        super().__init__(message)
        self.column, self.values = column, values


def quietly(stage: str, done: float) -> None:
    pass


class ImportOptions(Struct, frozen=True, kw_only=True):
    """Whatever is left out stays as sources/NAME.toml has it."""

    files: tuple[str, ...]  # paths, patterns or addresses
    name: str
    jurisdiction: str | None = None
    jurisdiction_column: str | None = None
    parcel: tuple[str, ...] | None = None
    parcel_separator: str | None = None  # between the ids of a row that is about several parcels
    job: str | None = None  # the column that names each row's job
    address: tuple[str, ...] | None = None  # the columns that name a home by its address
    via: str | None = None  # SOURCE or SOURCE.FIELD, when the `parcel` column names a record there
    id_rules: tuple[str, ...] | None = None
    customer: str | None = None
    holders: bool | None = None
    template: str | None = None
    map: tuple[str, ...] | None = None
    only: tuple[str, ...] | None = None
    except_: tuple[str, ...] | None = None
    rows: Ownership | None = None
    scope: str | None = None
    section: str | None = None
    stale_after: str | None = None
    fields: tuple[str, ...] = ()
    left_out: tuple[str, ...] = ()  # columns that a first import does not serve
    public_record: bool = False
    labels: Mapping[str, str] = {}
    types: Mapping[str, Kind] = {}
    sheet: str | None = None
    member: str | None = None
    separator: str | None = None
    headings: tuple[str, ...] | None = None
    no_header: bool | None = None
    overlay: bool = False
    crs: str | None = None
    latitude: str | None = None
    longitude: str | None = None
    no_outlines: bool | None = None
    dates: DateOrder | None = None
    decimal: DecimalMark | None = None
    newest_by: str | None = None
    dry_run: bool = False
    force: bool = False  # takes a file that looks damaged
    allow_merges: bool = False
    is_upload: bool = False  # its file is not there to be read again
