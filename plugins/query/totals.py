"""Groups of rows, and their counts, sums and extremes."""

from collections import defaultdict
from collections.abc import Collection, Iterator
from decimal import Decimal
from functools import lru_cache
from operator import itemgetter, methodcaller
from typing import Any

from builderhelp import Row, ToolError

from .grammar import Item, Node
from .scopes import Rows, Scope
from .tables import Outdated
from .values import TOTALS, Getter, Value, alike, by_day, quotient, read_as

MAX_GROUPS = 50_000
MAX_DISTINCT = 500_000
_NUMBERS = frozenset({int, Decimal})
ONLY_ID = "only id"  # of a group whose rows are all of one parcel or customer
_DOUBT = (
    "{total} would take in rows of {section} that where did not pick, since a condition on {section}.FIELD "
    'picks whole parcels. To total just those rows, ask section "{section}". To total all the rows of those '
    "parcels, write exists({section} where ...)."
)


def has_total(node: Node) -> bool:
    return any(one.kind == "call" and one.word in TOTALS for one in node.walk())


class _Tally:
    """One total of one group, so far."""

    __slots__ = ("count", "distinct", "has_gap", "ids", "running")

    def __init__(self) -> None:
        self.count = 0
        self.running: Any = None
        self.distinct: set[Any] | None = None
        self.ids: set[str] | None = None  # those whose rows of another section are in
        self.has_gap = False


class _Total:
    """One function of a group's rows."""

    def __init__(self, scope: Scope, node: Node, filtered: Collection[str]) -> None:
        if len(node.parts) > 1 or not (node.parts or node.word == "count"):
            raise ToolError(f"{node.word} takes one field, as in {node.word}(price).")
        self.function, part = node.word, node.parts[0] if node.parts else Node("star", "*")
        self.is_distinct = part.kind == "distinct"
        part = part.parts[0] if self.is_distinct else part
        self._rows_of: Rows | None = None
        self.kind = "number"
        self.get: Getter | None = None
        if part.kind == "star" and self.function == "count" and not self.is_distinct:
            return
        # Another section's rows count once for their parcel, however many rows of this one it has.
        if section := scope.other_section(part):
            inner, rows_of = scope.join(section, owns_names=False)
            value = inner.column(part)
            self._rows_of = None if inner.looks_out else rows_of
            self._own_id, self._their_id = scope.table.id_field, inner.table.id_field
            self._doubt = (
                _DOUBT.format(total=node.text[:100], section=section) if section in filtered else None
            )
        value = value if self._rows_of else scope.column(part)
        self.get = by_day(value).get
        self._numbers = value if value.kind == "number" and self.function in ("sum", "avg") else None
        if self.function in ("sum", "avg"):
            self.get = read_as(scope.tables, value, "number", node.text)
        elif self.function != "count":
            self.kind = value.kind
            kind = value.kind if value.kind in ("number", "date") else "unknown"
            order = read_as(scope.tables, value, kind, node.text)
            self.get = lambda row: None if (rank := order(row)) is None else (rank, value.get(row))

    def _joined(self, rows_of: Rows, tally: _Tally, rows: list[Row], counted_id: str | None) -> list[Row]:
        found: list[Row] = []
        for id, row in {row[self._own_id]: row for row in rows}.items():
            theirs = [] if id == counted_id else rows_of(row)
            tally.has_gap |= theirs is None or type(theirs) is Outdated
            if theirs and self._doubt and len(theirs) > 1:
                raise ToolError(self._doubt)
            if theirs and self._their_id != self._own_id:  # a customer may have two homes, and a home two
                counted = tally.ids = tally.ids or set()
                theirs = [one for one in theirs if one[self._their_id] not in counted]
                counted.update(one[self._their_id] for one in theirs)
            found += theirs or ()
        return found

    def add(self, tally: _Tally, rows: list[Row], counted_id: str | None) -> int:
        """Gives the number of distinct values that it has had to keep."""
        if self.get is None:
            tally.count += len(rows)
            return 0
        if self._rows_of:
            rows = self._joined(self._rows_of, tally, rows, counted_id)
        cells = self._numbers.of_each(rows) if self._numbers else []
        if not cells or not _NUMBERS.issuperset(map(type, cells)):
            cells = [cell for cell in map(self.get, rows) if cell is not None]
        if self.is_distinct:
            known = tally.distinct = tally.distinct or set()
            cells = [cell for key, cell in {alike(one): one for one in cells}.items() if key not in known]
            known.update(map(alike, cells))
        tally.count += len(cells)
        if cells and self.function in ("sum", "avg"):
            tally.running = sum(cells, tally.running or 0)
        elif cells and self.function != "count":
            so_far = cells if tally.running is None else [tally.running, *cells]
            tally.running = (min if self.function == "min" else max)(so_far, key=itemgetter(0))
        return len(cells) * self.is_distinct

    def result(self, tally: _Tally) -> Any:
        if self.function == "count":  # what could not be read is not known to be none
            return tally.count if tally.count or not tally.has_gap else None
        if tally.running is None:
            return None
        if self.function == "avg":
            return quotient(tally.running, tally.count)
        return tally.running if self.function == "sum" else tally.running[1]


class _Group:
    __slots__ = ("cells", "last_id", "only_id", "tallies")

    def __init__(self, cells: tuple[Any, ...], id: str, tallies: list[_Tally]) -> None:
        self.cells, self.tallies = cells, tallies
        self.only_id: str | None = id
        self.last_id: str | None = None


class Groups(Scope):
    """As a scope, it reads the rows that `results` gives: one for each group."""

    def __init__(
        self, rows: Scope, by: list[Item], aliases: dict[str, Node], filtered: Collection[str]
    ) -> None:
        """`filtered` are the sections that `where` names before a field."""
        super().__init__(rows.tables)
        self._rows, self._aliases, self._filtered = rows, aliases, filtered
        self._by = {item.node: by_day(rows.column(item.node)) for item in by}
        self._totals: dict[Node, _Total] = {}
        self._groups: dict[Any, _Group] = {}
        self._kept = 0
        self._alike = [lru_cache(4096, typed=value.kind == "unknown")(alike) for value in self._by.values()]

    def other_section(self, node: Node) -> None:
        return None

    def join(self, section: str, *, owns_names: bool) -> tuple[Scope, Rows]:
        raise ToolError("exists() is about rows, and not groups. Put it in where.")

    def has_field(self, name: str) -> bool:
        return name.lower() in self._aliases or super().has_field(name)

    def value(self, node: Node) -> Value:
        if node.kind in ("field", "quoted") and node not in self._by and node.key in self._aliases:
            aliases, self._aliases = self._aliases, {}  # or one could stand for itself, or double each time
            value = self.value(aliases[node.key])
            self._aliases = aliases
            return value
        if node in self._by:
            return Value(self._by[node].kind, methodcaller("get", node.key), node.text)
        if node.kind == "call" and node.word in TOTALS:
            if node not in self._totals:
                self._totals[node] = _Total(self._rows, node, self._filtered)
            return Value(self._totals[node].kind, methodcaller("get", node.key), node.text)
        if node.kind in ("field", "quoted"):
            name = self._rows.column(node).name
            raise ToolError(f"A group has many values of {name}. Add it to group_by, or use min({name}).")
        return super().value(node)

    def add(self, rows: list[Row]) -> None:
        """Those of one parcel come together."""
        buckets: defaultdict[Any, list[Row]] = defaultdict(list)
        columns = [
            map(key_of, one.of_each(rows)) for key_of, one in zip(self._alike, self._by.values(), strict=True)
        ]
        if columns:
            for key, row in zip(zip(*columns, strict=True) if columns[1:] else columns[0], rows, strict=True):
                buckets[key].append(row)
        elif rows:
            buckets[()] = rows
        id_field, totals = self.tables.main.id_field, list(self._totals.values())
        for key, own in buckets.items():
            group = self._groups.get(key)
            if group is None:
                cells = tuple(value.get(own[0]) for value in self._by.values())
                group = self._groups[key] = _Group(cells, own[0][id_field], [_Tally() for _ in totals])
            for total, tally in zip(totals, group.tallies, strict=True):
                self._kept += total.add(tally, own, group.last_id)
            group.last_id = own[-1][id_field]
            if group.last_id != group.only_id:
                group.only_id = None
        if len(self._groups) > MAX_GROUPS:
            raise ToolError(
                f"That makes more than {MAX_GROUPS:,} groups. Narrow it with where, or group by less."
            )
        if self._kept > MAX_DISTINCT:
            raise ToolError(f"That has more than {MAX_DISTINCT:,} distinct values. Narrow it with where.")

    def results(self) -> Iterator[Row]:
        for group in self._groups.values():
            row = {node.key: cell for node, cell in zip(self._by, group.cells, strict=True)}
            for (node, total), tally in zip(self._totals.items(), group.tallies, strict=True):
                row[node.key] = total.result(tally)
            yield row | {ONLY_ID: group.only_id}
