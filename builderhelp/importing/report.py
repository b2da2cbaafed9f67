"""What an import did, or would do."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from builderhelp.access.fields import FieldKind
from builderhelp.access.rows import Owner
from builderhelp.importing.ledger import OddCell, Reason, SetAside
from builderhelp.store.moves import Move


class FieldReport(Struct, frozen=True, kw_only=True):
    name: str
    heading: str
    kind: FieldKind
    served: bool
    label: str | None  # in effect, whether given or by default
    odd_count: int  # cells that are not of its kind, and were kept as text
    odd_cells: Sequence[OddCell]


class BetterRule(Struct, frozen=True):
    source: str  # the one to import with these rules
    id_rules: tuple[str, ...]
    more_ids: int
    lost_zeros: bool


class JoinReport(Struct, frozen=True, kw_only=True):
    jurisdiction: str
    rows: int
    rows_before: int | None
    ids: int
    joined_ids: int = 0
    joined_rows: int = 0
    by_source: Mapping[str, int] = {}  # how many of the ids each other source has
    better_rule: BetterRule | None = None


class Unlinked(Struct, frozen=True):
    customer: str
    parcel: str


class CustomerReport(Struct, kw_only=True):
    rows_without_customer: int = 0
    unknown_rows: int = 0
    unknown: list[str] = []
    unlinked_rows: int = 0
    unlinked: list[Unlinked] = []


class RoleSight(Struct, frozen=True):
    role: str
    fields: list[str]
    hidden: list[str]
    why_none: str | None = None


class Visibility(Struct, frozen=True, kw_only=True):
    tool: str
    scope: str
    owner: Owner
    roles: list[RoleSight]


class ImportReport(Struct, frozen=True, kw_only=True):
    """`rows_read`, which is every row but the header, is `rows_taken` plus `rows_set_aside`."""

    source: str
    file: str
    dry_run: bool
    counted_in: str  # what a `line` is in this file: a line, a row or a record
    header_line: int
    rows_read: int
    rows_taken: int
    rows_set_aside: int
    reasons: Mapping[Reason, int]
    set_aside: Sequence[SetAside]
    fields: Sequence[FieldReport]
    missing_fields: Sequence[str]  # served, but not in this file
    joins: Sequence[JoinReport]
    customers: CustomerReport | None
    moves: Sequence[Move]
    visibility: Visibility | None
    notes: Sequence[str]
