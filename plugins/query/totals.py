"""Groups of rows, and their counts, sums and extremes."""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from functools import lru_cache
from operator import itemgetter, methodcaller
from typing import Any

from builderhelp import Row, ToolError, folded

from .grammar import Item, Node
from .scopes import Rows, Scope
from .tables import Tables
from .values import TOTALS, Getter, Several, Value, quotient, read_as

MAX_GROUPS = 50_000
MAX_DISTINCT = 500_000
_NUMBERS = frozenset({int, Decimal})
ONLY_ID = "only id"  # of a group whose rows are all of one parcel or customer


def has_total(node: Node) -> bool:
    return any(one.kind == "call" and one.word in TOTALS for one in node.walk())


def _alike(cell: Any) -> Any:
    """What is equal for cells that belong in one group."""
    if isinstance(cell, Several):
        return frozenset(map(_alike, cell))
    return folded(cell) if isinstance(cell, str) else (cell, type(cell) is bool)


class _Total:
    """One function of a group's rows. Its state is a count, a running result, and the distinct values."""

    def __init__(self, scope: Scope, node: Node) -> None:
        if len(node.parts) > 1 or not (node.parts or node.word == "count"):
            raise ToolError(f"{node.word} takes one field, as in {node.word}(price).")
        self.function, part = node.word, node.parts[0] if node.parts else Node("star", "*")
        self.is_distinct = part.kind == "distinct"
        part = part.parts[0] if self.is_distinct else part
        self.rows_of: Rows | None = None
        self.kind = "number"
        self.get: Getter | None = None
        if part.kind == "star" and self.function == "count" and not self.is_distinct:
            return
        # Another section's rows count once for their parcel, however many rows of this one it has.
        if section := scope.other_section(part):
            inner, rows_of = scope.join(section, owns_names=False)
            value = inner.column(part)
            self.rows_of = None if inner.looks_out else rows_of
        value = value if self.rows_of else scope.column(part)
        self.get = value.get
        self._numbers = value if value.kind == "number" and self.function in ("sum", "avg") else None
        if self.function in ("sum", "avg"):
            self.get = read_as(scope.tables, value, "number", node.text)
        elif self.function != "count":
            self.kind = value.kind
            kind = value.kind if value.kind in ("number", "date") else "unknown"
            order = read_as(scope.tables, value, kind, node.text)
            self.get = lambda row: None if (rank := order(row)) is None else (rank, value.get(row))

    def start(self) -> list[Any]:
        return [0, None, set() if self.is_distinct else None]

    def add(self, state: list[Any], rows: list[Row]) -> int:
        """Gives the number of distinct values that it has had to keep."""
        if self.get is None:
            state[0] += len(rows)
            return 0
        cells = self._numbers.of_each(rows) if self._numbers else []
        if not cells or not _NUMBERS.issuperset(map(type, cells)):
            cells = [cell for cell in map(self.get, rows) if cell is not None]
        if self.is_distinct:
            cells = [cell for key, cell in {_alike(one): one for one in cells}.items() if key not in state[2]]
            state[2].update(map(_alike, cells))
        state[0] += len(cells)
        if cells and self.function in ("sum", "avg"):
            state[1] = sum(cells, state[1] or 0)
        elif cells and self.function != "count":
            so_far = cells if state[1] is None else [state[1], *cells]
            state[1] = (min if self.function == "min" else max)(so_far, key=itemgetter(0))
        return len(cells) * self.is_distinct

    def result(self, state: list[Any]) -> Any:
        count, running, _ = state
        if self.function == "count" or running is None:
            return count if self.function == "count" else None
        if self.function == "avg":
            return quotient(running, count)
        return running if self.function == "sum" else running[1]


class _Group:
    __slots__ = ("cells", "last_id", "only_id", "states")

    def __init__(self, cells: tuple[Any, ...], id: str, states: list[list[Any]]) -> None:
        self.cells, self.states = cells, states
        self.only_id: str | None = id
        self.last_id: str | None = None


class Groups(Scope):
    """As a scope, it reads the rows that `results` gives: one for each group."""

    def __init__(self, rows: Scope, by: list[Item], aliases: dict[str, Node]) -> None:
        super().__init__(rows.tables)
        self._rows, self._aliases = rows, aliases
        self._by = {item.node: rows.column(item.node) for item in by}
        self._totals: dict[Node, _Total] = {}
        self._groups: dict[Any, _Group] = {}
        self._kept = 0
        self._alike = [lru_cache(4096, typed=value.kind == "unknown")(_alike) for value in self._by.values()]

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
                self._totals[node] = _Total(self._rows, node)
            return Value(self._totals[node].kind, methodcaller("get", node.key), node.text)
        if node.kind in ("field", "quoted"):
            name = self._rows.column(node).name
            raise ToolError(f"A group has many values of {name}. Add it to group_by, or use min({name}).")
        return super().value(node)

    def add(self, rows: list[Row]) -> None:
        """Those of one parcel come together."""
        buckets: defaultdict[Any, list[Row]] = defaultdict(list)
        columns = [
            map(alike, one.of_each(rows)) for alike, one in zip(self._alike, self._by.values(), strict=True)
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
                group = self._groups[key] = _Group(cells, own[0][id_field], [one.start() for one in totals])
            for total, state in zip(totals, group.states, strict=True):
                counted = (
                    own if total.rows_of is None else _joined(self.tables, total.rows_of, own, group.last_id)
                )
                self._kept += total.add(state, counted)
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
            for (node, total), state in zip(self._totals.items(), group.states, strict=True):
                row[node.key] = total.result(state)
            yield row | {ONLY_ID: group.only_id}


def _joined(tables: Tables, rows_of: Rows, rows: list[Row], counted_id: str | None) -> list[Row]:
    one_each = {row[tables.main.id_field]: row for row in rows}
    return [one for id, row in one_each.items() if id != counted_id for one in rows_of(row) or ()]
