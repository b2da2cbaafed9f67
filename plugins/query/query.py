"""One query: what it will read, checked before any row is, and then the reading."""

from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice

from msgspec import Struct

from builderhelp import Row, ToolError, Unavailable

from .conditions import Test, condition, parcel_ids_in
from .grammar import Item, Node
from .page import Page, sort_key
from .scopes import Scope
from .tables import SLICE, Table, Tables
from .totals import Groups, has_total
from .values import Value

_STAR = Node("star", "*")
_COUNT = Node("call", "count", _STAR)
_IDS_A_BATCH = 256
_FEW_ROWS = 20_000
_MAX_HEADING_CHARACTERS = 4000


class Question(Struct, frozen=True):
    section: str
    where: Node | None
    select: list[Item]
    group_by: list[Item]
    having: Node | None
    order_by: list[Item]

    def nodes(self) -> Iterator[Node]:
        items = (item.node for item in (*self.select, *self.group_by, *self.order_by))
        return chain.from_iterable(node.walk() for node in (self.where, self.having, *items) if node)

    def sections(self) -> list[str]:
        named = (
            one.word if one.kind == "exists" else one.word[0]
            for one in self.nodes()
            if one.kind in ("exists", "field")
        )
        return [name for name in named if name]


class _Filter(Struct):
    """One of the conditions that `where` joins with `and`."""

    node: Node
    test: Test
    joined: list[Table]
    uses_row: bool  # and not just its parcel


def _parts(node: Node | None) -> list[Node]:
    if node is None:
        return []
    return [one for part in node.parts for one in _parts(part)] if node.kind == "and" else [node]


def _needs_row(node: Node) -> bool:
    """Whether it is false of a parcel that has no row in the first other section that it names."""
    if node.kind not in ("comparison", "between", "among", "matching"):
        return node.kind == "exists"
    fills_in = any(one.text == "''" or one.word == "coalesce" for one in node.walk())
    return not fills_in and (
        node.kind != "among" or all(not one.parts and one.kind != "field" for one in node.parts[1:])
    )


def _dotted(node: Node | None) -> Iterator[str]:
    """The sections that it names before a field, outside any exists()."""
    if node is not None and node.kind != "exists":
        if node.kind == "field" and node.word[0]:
            yield node.word[0]
        yield from chain.from_iterable(map(_dotted, node.parts))


def _field(name: str) -> Item:
    return Item(Node("field", (None, name)))


class Query:
    def __init__(self, tables: Tables, question: Question) -> None:
        self._tables = tables
        self._filters = sorted(map(self._filter, _parts(question.where)), key=lambda one: len(one.joined))
        self._slice = max(10, min(SLICE, 10 * SLICE // (1 + sum(1 for _ in question.nodes()))))
        self._each, self._shown = (
            Scope(tables),
            Scope(tables),
        )  # for every row that passes; for a page's alone
        self.matched = 0
        self.has_rows = False  # in the query's own section, whether or not they passed
        self.groups: Groups | None = None
        self._having: Test | None = None
        self._shows_all = False
        select = [one for item in question.select for one in self._expanded(item)]
        aliases = {item.name.lower(): item.node for item in select if item.name != item.node.text}

        def meant(item: Item) -> Node:
            """A column may be named by its alias, or by its place in `select`."""
            node = item.node
            if node.kind == "number" and node.word in range(1, len(select) + 1):
                return select[int(node.word) - 1].node
            return aliases.get(node.key, node) if node.kind in ("field", "quoted") else node

        order = [(item, meant(item)) for item in question.order_by]
        totals = any(
            has_total(node) for node in (*(item.node for item in select), *(node for _, node in order))
        )
        if totals or question.group_by or question.having:
            by = self._grouping([meant(item) for item in question.group_by], select)
            self.groups = ordered = shown = Groups(self._each, by, aliases, set(_dotted(question.where)))
            items = by + [item for item in select if item.node not in [one.node for one in by]]
            if not select:
                asked = [*(question.having.walk() if question.having else ()), *(node for _, node in order)]
                named = [node for node in asked if node.kind == "call" and has_total(node)]
                items += map(Item, dict.fromkeys(named or [_COUNT]))
            self._having = condition(self.groups, question.having) if question.having else None
            order += [(item, item.node) for item in by]
        else:
            ordered, shown = self._each, self._shown  # type: ignore[assignment]
            first = _field("parcel_id")
            items = [first, *(one for one in select or self._expanded(Item(_STAR)) if one.name != first.name)]
        self.columns: list[tuple[str, Value]] = [(item.name, shown.column(item.node)) for item in items]
        if sum(len(name) for name, _ in self.columns) > _MAX_HEADING_CHARACTERS:
            raise ToolError("Those are too many columns for a page. Name the ones that you need in select.")
        self.order = [sort_key(tables, item, ordered.column(node)) for item, node in order]

    def _filter(self, node: Node) -> _Filter:
        scope = Scope(self._tables)
        return _Filter(node, condition(scope, node), list(scope.joined.values()), scope.uses_row)

    def _expanded(self, item: Item) -> list[Item]:
        if item.node != _STAR:
            return [item]
        main = self._tables.main
        self._shows_all, main.learns = True, main.has_unlisted
        return [_field(name) for name in main.fields]

    def _grouping(self, nodes: list[Node], select: list[Item]) -> list[Item]:
        """What is selected beside totals is grouped by, where that can mean nothing else."""
        plain = [item.node for item in select if not has_total(item.node)]
        if not nodes:
            nodes = plain
        elif _field(self._tables.main.id_field).node in nodes:
            nodes += [node for node in plain if node.kind == "field" and self._each.other_section(node)]
        named = {item.node: item for item in select}
        return [named.get(node) or Item(node) for node in dict.fromkeys(nodes)]

    async def _leading(self) -> Table:
        """A section in which every match must have a row: of large ones, the smallest.

        Of small ones, the first that serves every place, so that what the others lack is counted.
        """
        tables = self._tables
        required = [tables.main]
        for one in self._filters:
            if _needs_row(one.node):
                required += [table for table in one.joined[:1] if table.id_field == tables.main.id_field]
        if len(required) == 1:
            return tables.main
        ranks = {
            table: (
                max(tables.scan.size(table.name), _FEW_ROWS),
                len(await tables.scan.jurisdictions_without(table.name)),
            )
            for table in required
        }
        return min(ranks, key=ranks.__getitem__)

    def _named_ids(self) -> list[str] | None:
        for one in self._filters if self._tables.main.id_field == "parcel_id" else ():
            if not one.joined and one.node.word in (True, "=") and (typed := parcel_ids_in(one.node)):
                return sorted({id for text in typed for id in self._tables.parcels_named[text]})
        return None

    async def _batches(self, leading: Table, named: list[str] | None) -> AsyncIterator[list[str]]:
        tables = self._tables
        if named is not None:
            for start in range(0, len(named), _IDS_A_BATCH):
                yield named[start : start + _IDS_A_BATCH]
            return
        try:
            async for ids in tables.scan.ids(leading.name):
                yield ids
        except Unavailable as error:
            tables.is_down = True
            tables.reasons[f"{leading.name}: {error}"] = None
        if not leading.unjudged and (places := await tables.scan.jurisdictions_without(leading.name)):
            begun = ", ".join(f'"{place}:"' for place in places)
            tables.reasons[f"{leading.name}: No source serves the parcels of {begun}."] = None

    async def _in_turns(self, rows: Iterable[Row], joined: Iterable[Table]) -> AsyncIterator[list[Row]]:
        """Slices, each short enough that no other caller feels it."""
        tables, left, size = self._tables, iter(rows), self._slice
        # A row may be held against every row of the other sections on its parcel.
        for table in joined:
            size = min(
                size, max(1, 4 * self._slice // max([1, *map(len, filter(None, table.rows.values()))]))
            )
        while some := list(islice(left, size)):
            tables.steps = 0
            yield some
            await tables.scan.pause()

    async def _passing(self, rows: list[Row], filters: Iterable[_Filter]) -> list[Row]:
        for one in filters:
            await self._load(one.joined, rows)
            rows = [row async for some in self._in_turns(rows, one.joined) for row in filter(one.test, some)]
        return rows

    async def _load(self, joined: Iterable[Table], rows: list[Row], *, is_judged: bool = True) -> None:
        id_field = self._tables.main.id_field
        for table in joined:
            await self._tables.load(table, [row[id_field] for row in rows], is_judged=is_judged)

    async def run(self, page: Page) -> None:
        tables, main = self._tables, self._tables.main
        named, leading = self._named_ids(), await self._leading()
        # What the leading section alone can rule out is never read from the others.
        early = [
            one
            for one in self._filters
            if leading is not main and one.joined == [leading] and not one.uses_row
        ]
        late = [one for one in self._filters if all(one is not other for other in early)]
        async for ids in self._batches(leading, named):
            tables.next_batch()
            if early:
                ids = [
                    row[main.id_field]
                    for row in await self._passing([{main.id_field: id} for id in ids], early)
                ]
            rows = await self._passing(await tables.load_own(ids), late)
            self.matched += len(rows)
            await self._load(self._each.joined.values(), rows)
            async for some in self._in_turns(rows, self._each.joined.values()):
                (self.groups or page).add(some)
        if self.groups is not None:
            async for some in self._in_turns(self.groups.results(), ()):
                page.add(list(filter(self._having, some)) if self._having else some)
        await self._conclude(is_named=named is not None, is_led=leading is not main)

    async def _conclude(self, *, is_named: bool, is_led: bool) -> None:
        """What only the whole reading tells: whether there are rows, a miss's hints, and unlisted columns."""
        tables, main = self._tables, self._tables.main
        self.has_rows = bool(main.rows_read) or ((is_named or is_led) and await self._has_rows())
        for table in () if is_named or self.matched else tables:
            if table.held and (is_led or table is not main) and tables.scan.size(table.name) <= _FEW_ROWS:
                await tables.hint_from_all(table)
        if main.learns and self._shows_all and self.groups is None:
            named_columns = {name for name, _ in self.columns}
            learnt = (name for name in main.fields if name not in named_columns)
            self.columns += [(name, self._shown.field(None, name)) for name in learnt]

    async def _has_rows(self) -> bool:
        """Anywhere in reach. In doubt it says that there are, so that no one is told that there are none."""
        scan, section = self._tables.scan, self._tables.main.name
        with suppress(Unavailable):
            async for ids in scan.ids(section):
                batch = await scan.read(section, ids, ())
                if batch.rows or batch.unavailable:
                    return True
            return False
        return True

    async def shown(self, rows: list[Row]) -> AsyncIterator[Row]:
        """The page's rows, each once its columns can be read."""
        self._tables.next_batch()
        joined = self._shown.joined.values()
        await self._load(joined, rows, is_judged=False)
        async for some in self._in_turns(rows, joined):
            for row in some:
                yield row
