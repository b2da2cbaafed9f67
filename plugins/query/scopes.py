"""What the names in an expression mean, and how it reaches the rows of other sections on the same parcel."""

from collections.abc import Callable, Iterator
from typing import Any

from builderhelp import Row, ToolError, field_name

from . import values
from .grammar import Node
from .tables import HOMES, Outdated, Table, Tables, unknown
from .values import TOTALS, Getter, Several, Value, alike, constant

THIS = "this"
_MAX_STEPS = 300_000  # for one row, in which no one else can be served
_CONSTANTS = {"number": "number", "text": "text", "truth": "boolean", "interval": "interval"}

Rows = Callable[[Row], list[Row] | None]


class Scope:
    """Its functions are given a row of `table`. The rows of the scopes around it wait in their `row`."""

    def __init__(
        self, tables: Tables, alias: str = THIS, outer: "Scope | None" = None, bare: "Scope | None" = None
    ) -> None:
        """A field with no section before it is one of `bare`'s, or else of this scope's own."""
        self.tables, self.alias, self.outer = tables, alias, outer
        self.table = tables.main if alias == THIS else tables[alias]
        self.bare = bare or self
        self.top: Scope = outer.top if outer else self
        self.row: Row = {}
        self.looks_out = False  # at a row of an outer scope, so that its result is not just the parcel's
        self.uses_row = False
        self.joined: dict[str, Table] = {}  # on the top scope: those to be loaded first

    def _chain(self) -> Iterator["Scope"]:
        scope: Scope | None = self
        while scope is not None:
            yield scope
            scope = scope.outer

    def _owner(self, section: str | None) -> "Scope | None":
        if section is None:
            return self.bare
        named = (one for one in self._chain() if one.alias == section)
        return next(named, self.top if section == self.tables.main.name else None)

    def _section_of(self, section: str | None, typed: str) -> str | None:
        is_home = (
            self.tables.has_homes and field_name(typed) == "parcel_id" and self._owner(section) is self.top
        )
        return HOMES if is_home else section

    def other_section(self, node: Node) -> str | None:
        """The first that the node has a field of, and that no scope gives a row of yet."""
        named = (
            self._section_of(*one.word if one.kind == "field" else (None, one.word))
            for one in node.walk()
            if one.kind in ("field", "quoted")
        )
        return next((section for section in named if self._owner(section) is None), None)

    def join(self, section: str, *, owns_names: bool) -> tuple["Scope", Rows]:
        """A scope inside this one, and the function that gives its rows for a row of this one."""
        if section == THIS:
            raise unknown("section", section, self.tables.scan.sections)
        inner = Scope(self.tables, section, self, None if owns_names else self.bare)
        tables, top, found, id_field = self.tables, self.top, inner.table.rows, self.tables.main.id_field
        top.joined[section] = inner.table

        def rows(row: Row) -> list[Row] | None:
            self.row = row
            theirs = found[top.row[id_field]]
            tables.steps += 1 + len(theirs or ())
            if tables.steps > _MAX_STEPS:
                raise ToolError("That compares too many rows of one parcel with each other. Ask it in parts.")
            return theirs

        return inner, rows

    def once_a_parcel(self, inner: "Scope", work: Getter) -> Getter:
        """For work on `inner`'s rows."""
        if inner.looks_out:
            return work
        known, id_field, top = self.tables.cache(), self.tables.main.id_field, self.top

        def remembered(row: Row) -> Any:
            id = (row if self is top else top.row)[id_field]
            if id not in known:
                known[id] = work(row)
            return known[id]

        return remembered

    def has_field(self, name: str) -> bool:
        return self.bare.table.named(name) is not None

    def field(self, section: str | None, typed: str) -> Value:
        owner = self._owner(self._section_of(section, typed))
        assert owner is not None
        table, name = owner.table, owner.table.named(typed)
        if name is None:
            if not table.has_unlisted:
                raise self.tables.no_field(table, typed)
            table.presumed[name := field_name(typed)], table.learns = typed, True
        table.needed.add(name)
        owner.uses_row |= name != table.id_field
        kind, label = table.fields.get(name, "unknown"), self.tables.label(table, name)
        if owner is self:
            return Value(kind, lambda row: row.get(name), label, field=(table, name), key=name)
        for scope in self._chain():
            if scope is owner:
                break
            scope.looks_out = True
        return Value(kind, lambda _: owner.row.get(name), label, False, (table, name), lambda _: owner.row)

    def value(self, node: Node) -> Value:
        """Any other section that it names must have been joined."""
        if node.kind == "field":
            return self.field(*node.word)
        if node.kind == "quoted":
            return self.field(None, node.word)
        if node.kind in _CONSTANTS:
            return constant(_CONSTANTS[node.kind], node.word, node.text)
        if node.kind == "today":
            return constant("date", self.tables.today.isoformat(), node.text)
        if node.kind == "arithmetic":
            return values.arithmetic(self.tables, node, *map(self.value, node.parts))
        if node.kind == "call" and node.word in TOTALS:
            raise ToolError(f"{node.text[:100]} is a total. Put it in select, or compare it in having.")
        if node.kind == "call":
            return values.call(self.tables, node, [self.value(part) for part in node.parts])
        if node.kind == "null":
            raise ToolError('Nothing equals null. Write "FIELD is null", or "FIELD is not null".')
        if node.kind in ("star", "distinct"):
            raise ToolError('"*" and "distinct" go inside count(). For distinct values, use group_by.')
        raise ToolError("A condition stands where a field or a value should. Conditions go in where.")

    def column(self, node: Node) -> Value:
        """One value for each row, even where it is of another section that has several on the parcel."""
        section = self.other_section(node)
        if section is None:
            value = self.value(node)
            if value.kind == "interval":
                raise ToolError(f"Add {value.name} to a date, as in today + 60.")
            return value
        inner, rows = self.join(section, owns_names=False)
        value = inner.column(node)
        get = value.get

        def gathered(row: Row) -> Any:
            theirs = rows(row)
            if theirs is None or (not theirs and type(theirs) is Outdated):
                return None
            found = list(map(get, theirs or [{}]))  # with no row its fields are empty, for coalesce to fill
            return Several(found) if found[1:] and len(set(map(alike, found))) > 1 else found[0]

        return Value(value.kind, self.once_a_parcel(inner, gathered), value.name)
