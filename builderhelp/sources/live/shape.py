"""Fits a source's file to the columns that its back end has, and that back end's rows into blocks."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from datetime import tzinfo
from decimal import Decimal
from itertools import groupby
from operator import itemgetter

from msgspec import Struct

from builderhelp.api.driver_http import Garbled, Rejected
from builderhelp.api.drivers import Column, Description, Kind, Match, Query
from builderhelp.api.errors import suggest
from builderhelp.api.ids import IdRules, field_name, is_placeholder, split_parcel_id
from builderhelp.api.results import Row
from builderhelp.engine.block_format import encode
from builderhelp.engine.catalog.source import Block
from builderhelp.sources.live.cells import Conventions, cell_reader, kind_of
from builderhelp.sources.live.client import Shares


def id_text(value: object) -> str:
    """A cell holding the number 5391, or 5391.0, is the id `5391`."""
    if isinstance(value, float | Decimal):
        number = Decimal(str(value))
        if number.is_finite() and abs(number.adjusted()) < 40:
            return format(number.to_integral_value() if number == int(number) else number, "f")
    return "" if value is None else str(value).strip()


class IdSpelling(Struct, frozen=True, kw_only=True):
    columns: tuple[str, ...]  # as the source's file names them; several are joined with "-"
    is_customer: bool = False
    full_ids: bool = False  # whether the back end holds JURISDICTION:ID
    id_rules: IdRules = IdRules()  # from the back end's spelling to the site's
    ask_as: IdRules = IdRules()  # and back

    def asked(self, key: str) -> list[str] | None:
        """The value wanted in each of the leading columns. None if no row can bear this id."""
        spelled = self.spell(key)
        if not spelled or not spelled.isprintable() or not self.is_borne_by([spelled], key):
            return None
        return spelled.split("-", len(self.columns) - 1)

    def is_borne_by(self, cells: Iterable[object], key: str) -> bool:
        written = joined(cells)
        if not self.id_rules.rules:
            return written == self.spell(key)
        place, _, local_id = key.partition(":")
        if self.full_ids:
            borne_place, written = split_parcel_id(written)
            if borne_place != place:
                return False
        return self.id_rules(written) == local_id

    def key_of(self, cells: Sequence[object], jurisdiction: str | None) -> str | None:
        """The site's id for a row, if it has one."""
        written = joined(cells)
        if self.is_customer:
            return written or None
        if self.full_ids:
            jurisdiction, written = split_parcel_id(written)
        if jurisdiction is None or is_placeholder(written):
            return None
        return f"{jurisdiction}:{self.id_rules(written)}"

    def spell(self, key: str) -> str:
        if self.is_customer:
            return key
        place, _, local_id = key.partition(":")
        return f"{place}:{self.ask_as(local_id)}" if self.full_ids else self.ask_as(local_id)


def joined(cells: Iterable[object]) -> str:
    return "-".join(filter(None, map(id_text, cells)))


class Mismatch(Rejected):
    reason = "The source no longer fits its description on this site. The site's log has the cause."


class LiveSpec(Struct, frozen=True, kw_only=True):
    """What a source's file asks of its back end, in the file's own spelling."""

    keys: IdSpelling
    fields: Sequence[str]
    customer: str | None
    owner_column: str | None
    types: Mapping[str, Kind]  # by field name
    newest_by: str | None
    labelled: Collection[str] = ()  # the fields that some role cannot read
    conventions: Conventions
    locate: Callable[[str, str, str], str]  # a message, a key and a value, to the message with file and line


def _folded(name: str) -> str:
    return field_name(name).replace("_", "")


def column_named(name: str, columns: Sequence[Column]) -> Column | None:
    """By its exact name, or else without regard to case and punctuation, or else by its title."""
    folded = _folded(name)
    fitting = (
        *(column for column in columns if column.name == name),
        *(column for column in columns if _folded(column.name) == folded),
        *(column for column in columns if column.title and _folded(column.title) == folded),
    )
    return next(iter(fitting), None)


class Shape:
    def __init__(self, spec: LiveSpec, description: Description, zone: tzinfo) -> None:
        self._spec = spec
        self.description = description
        keys = spec.keys
        self.key_columns = [
            self._column(name, "customer" if keys.is_customer else "parcel") for name in keys.columns
        ]
        self._customer = self._column(spec.customer, "customer") if spec.customer else None
        self.fields = {field_name(name): self._column(name, "fields") for name in spec.fields}
        ids = self._ids = [*self.key_columns, *filter(None, [self._customer])]
        self.columns = list(dict.fromkeys([*ids, *self.fields.values()]))
        types: dict[str, Kind] = {field: "text" for field, column in self.fields.items() if column in ids}
        types |= spec.types
        self.kinds = {
            field: types.get(field) or kind_of(field, column) for field, column in self.fields.items()
        }
        self._cells = [
            (field, column.name, cell_reader(field, column, types.get(field), spec.conventions, zone))
            for field, column in self.fields.items()
        ]
        # A date that a role cannot read would show through the order.
        dates = (name for name, kind in self.kinds.items() if kind == "date" and name not in spec.labelled)
        self.newest_by = field_name(spec.newest_by) if spec.newest_by else next(dates, None)

    def _column(self, name: str, key: str) -> Column:
        columns = self.description.columns
        if columns is None:
            return Column(name)
        if found := column_named(name, columns):
            return found
        advice = suggest(name, [column.name for column in columns])
        raise Mismatch(self._spec.locate(f'The source has no column "{name}". {advice}', key, name))

    def query(self, asked: Sequence[str] = (), key: str | None = None) -> Query:
        return Query(self.columns, list(map(Match, self.key_columns, asked)), ids=self._ids, key=key)

    def aligned(self, page: list[Row]) -> list[Row]:
        """Rows under the names of `columns`, where the back end did not say how it spells them."""
        if self.description.columns is not None:
            return page
        present = [Column(name) for name in dict.fromkeys(name for row in page for name in row)]
        found = {column.name: column_named(column.name, present) for column in self.columns}
        names = {name: column.name for name, column in found.items() if column is not None}
        if owner_column := self._spec.owner_column:
            names[owner_column] = owner_column
        return [{name: row[theirs] for name, theirs in names.items() if theirs in row} for row in page]

    def id_cells(self, row: Row) -> list[object]:
        return [row.get(column.name) for column in self.key_columns]

    def bearing(self, key: str, rows: list[Row]) -> list[Row]:
        """Some servers ignore a filter that they do not understand, so each row must show the id itself."""
        if rows and not any(column.name in row for row in rows for column in self.key_columns):
            name = self._spec.keys.columns[0]
            raise Garbled(f'No row of the answer has "{name}", so none can be shown to be the one asked for.')
        return [row for row in rows if self._spec.keys.is_borne_by(self.id_cells(row), key)]

    def served(self, row: Row) -> Row:
        values = ((field, read(row.get(name))) for field, name, read in self._cells)
        return {field: value for field, value in values if value is not None}

    def customer_of(self, row: Row) -> str | None:
        return (id_text(row.get(self._customer.name)) or None) if self._customer else None

    def shares(self, rows: list[Row]) -> Shares:
        by_owner: defaultdict[str | None, list[tuple[str | None, Row]]] = defaultdict(list)
        owner_column = self._spec.owner_column
        for row in rows:
            owner = row.get(owner_column) if owner_column else None
            if owner_column and owner not in ("parcel", "customer"):
                owner = "staff"
            by_owner[owner].append((self.customer_of(row), self.served(row)))
        return {owner: self._blocks(share) for owner, share in by_owner.items()}

    def _blocks(self, rows: list[tuple[str | None, Row]]) -> list[Block]:
        if (field := self.newest_by) is not None:
            rows.sort(key=lambda pair: str(pair[1].get(field, "")), reverse=True)
        return [(customer, encode([row for _, row in run])) for customer, run in groupby(rows, itemgetter(0))]
