"""The sections that one query reads: their fields, their rows in the batch at hand, and what went amiss."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from datetime import date
from difflib import get_close_matches
from itertools import chain
from typing import Any

import msgspec

from builderhelp import Batch, HeldValues, Kind, Row, Scan, ToolError, Unavailable, field_name

SLICE = 1000  # rows between two chances for other callers
HOMES = "linked parcels"  # a table that gives `parcel_id` to a section that is keyed on the customer
_MAX_SECTIONS = 8
_LISTED_NAMES = 150
_NAMED_IDS = 5

encode = msgspec.json.Encoder(decimal_format="number").encode


class Nested(str):
    """A cell that holds a list or an object, as JSON, so that it can be compared and grouped."""

    __slots__ = ()


class Outdated(list[Row]):
    """Old rows of a source that is down. They can show that a row exists, but not that none does."""


def unknown(what: str, name: str, known: Iterable[str], place: str = "here", more: str = "") -> ToolError:
    """The same for what is hidden and what does not exist: it is made from the caller's own names alone."""
    names = list(known)
    close = "".join(f' Did you mean "{one}"?' for one in get_close_matches(name[:100], names, 1))
    listed = ", ".join(names[:_LISTED_NAMES]) + ", …" * (len(names) > _LISTED_NAMES)
    return ToolError(f'No {what} "{name[:100]}" {place}.{close} There are: {listed}.{more}')


class Table:
    def __init__(self, name: str, id_field: str, fields: dict[str, Kind], has_unlisted: bool = False) -> None:
        self.name = name
        self.id_field = id_field
        self.fields = fields
        self.has_unlisted = has_unlisted
        self.is_uncovered = False
        self.learns = False  # its unlisted fields, from the rows as they are read
        self.presumed: dict[str, str] = {}  # names that only rows can bear out, each as it was typed
        self.needed: set[str] = set()
        self.held: dict[str, HeldValues] = {}  # for each text field that is filtered on
        # By the id of the query's own section. None where this one could not be read.
        self.rows: dict[str, list[Row] | None] = {}
        self.asked = self.unjudged = self.rows_read = 0

    def named(self, typed: str) -> str | None:
        return next((name for name in (typed, field_name(typed)) if name in self.fields), None)


class Tables:
    def __init__(self, scan: Scan, today: date) -> None:
        self.scan = scan
        self.today = today
        self._tables: dict[str, Table] = {}
        self.parcels_named: dict[str, list[str]] = {}
        self.odd_cells: Counter[str] = Counter()
        self.steps = 0  # rows of other sections that were looked at since the last pause
        self.as_of = scan.began
        self.is_stale = self.is_down = self.stands_in = False
        self.reasons: dict[str, None] = {}
        self._caches: list[dict[str, Any]] = []

    def open(self, section: str, others: Iterable[str]) -> None:
        """A name among `others` that is no section is refused later, where it is used."""
        known = self.scan.sections
        if section not in known:
            raise unknown("section", section, known)
        names = dict.fromkeys([section, *(name for name in others if name in known)])
        if len(names) > _MAX_SECTIONS:
            raise ToolError(f"A query may read {_MAX_SECTIONS} sections. Ask it in parts.")
        for name in names:
            self._tables[name] = Table(
                name, known[name], self.scan.fields(name), self.scan.has_unlisted(name)
            )
        self.main = self._tables[section]
        self.has_homes = "parcel_id" not in self.main.fields
        if self.has_homes:
            self.main.fields = {"parcel_id": "text", "customer_id": "text", **self.main.fields}
            self._tables[HOMES] = Table(HOMES, "parcel_id", {"parcel_id": "text"})

    def no_field(self, table: Table, typed: str) -> ToolError:
        others = [name for name in self.scan.sections if name != table.name]
        example = "job" if "job" in others else next(iter(others), None)
        joins = f" A field of another section is written {example}.FIELD." * bool(example)
        return unknown(
            "field", typed, table.fields, f"in {table.name}", f"{joins} Text goes in single quotes."
        )

    def check_presumed(self) -> None:
        """With no rows, or with some unread, a name cannot be called wrong."""
        for table in self:
            for name, typed in table.presumed.items():
                if name not in table.fields and table.rows_read and not self.is_down:
                    raise self.no_field(table, typed)

    def __getitem__(self, name: str) -> Table:
        if name not in self._tables:
            raise unknown("section", name, self.scan.sections)
        return self._tables[name]

    def __iter__(self) -> Iterator[Table]:
        return iter(self._tables.values())

    def label(self, table: Table, field: str) -> str:
        return field if table is self.main or table.name == HOMES else f"{table.name}.{field}"

    def cache(self) -> dict[str, Any]:
        """By id, and emptied for each batch."""
        self._caches.append({})
        return self._caches[-1]

    def next_batch(self) -> None:
        for held in (*self._caches, *(table.rows for table in self._tables.values())):
            held.clear()

    async def load(self, table: Table, ids: Iterable[str], *, is_judged: bool = True) -> None:
        """Fills in `table.rows`. Unless they are to be judged, they add nothing to the hints."""
        wanted = [id for id in dict.fromkeys(ids) if id not in table.rows]
        if not wanted:
            return
        # Each parcel counts once: not in a section joined to itself, nor again for the page.
        is_counted = table is not self.main and (is_judged or not table.asked)
        if table.id_field == self.main.id_field:
            batch = await self._read(table, wanted, is_judged and is_counted)
        else:
            batch = await self._read_linked(table, wanted, is_judged)
        gaps = batch.unavailable | batch.not_covered
        if is_counted:
            table.asked += len(wanted)
            table.unjudged += len(gaps | batch.stood_in)
        table.rows |= dict.fromkeys(wanted, _NO_ROWS) | batch.rows | dict.fromkeys(gaps)
        table.rows |= {id: Outdated(batch.rows.get(id, ())) for id in batch.stood_in - gaps}

    async def _read_linked(self, table: Table, ids: list[str], is_judged: bool) -> Batch:
        """A section that is keyed on the customer, by parcel; or the other way about."""
        kind = self.scan.sections[self.main.name]
        links = {id: await self.scan.linked(kind, id) for id in ids}
        linked = sorted(set(chain(*links.values())))
        if table.name == HOMES:
            theirs = Batch(self.as_of, {id: [{"parcel_id": id}] for id in linked})
        else:
            theirs = await self._read(table, linked, is_judged)
        gaps = theirs.unavailable | theirs.not_covered
        return Batch(
            theirs.as_of,
            {id: [row for one in links[id] for row in theirs.rows.get(one, ())] for id in ids},
            unavailable={id for id in ids if not gaps.isdisjoint(links[id])},
            stood_in={id for id in ids if not theirs.stood_in.isdisjoint(links[id])},
        )

    async def load_own(self, ids: list[str]) -> list[Row]:
        """The rows of the query's own section. Where one of its sources is down, those of the others."""
        batch = await self._read(self.main, ids, is_judged=True)
        self.main.asked += len(ids)
        self.main.unjudged += len(batch.unavailable | batch.not_covered)
        return list(chain.from_iterable(batch.rows.values()))

    async def _read(self, table: Table, ids: Sequence[str], is_judged: bool) -> Batch:
        batch = await self.scan.read(table.name, ids, None if table.learns else sorted(table.needed))
        self.as_of = min(self.as_of, batch.as_of)
        self.is_stale |= batch.stale
        self.stands_in |= bool(batch.stood_in)
        self.is_down |= bool(batch.unavailable)
        self.reasons |= dict.fromkeys(f"{table.name}: {reason}" for reason in batch.reasons)
        if batch.not_covered and not table.is_uncovered:
            table.is_uncovered, some = True, ", ".join(sorted(batch.not_covered)[:_NAMED_IDS])
            self.reasons[
                f"{table.name}: No source serves some of the parcels, such as {some}. They may have records."
            ] = None
        table.rows_read += sum(map(len, batch.rows.values()))
        await self._look_over(table, batch, is_judged)
        return batch

    async def _look_over(self, table: Table, batch: Batch, is_judged: bool) -> None:
        rows = list(chain.from_iterable(batch.rows.values()))
        for start in range(0, len(rows), SLICE):
            some = rows[start : start + SLICE]
            if table.learns:
                seen = dict.fromkeys(chain.from_iterable(some))
                table.fields |= {name: "unknown" for name in seen if name not in table.fields}
            if batch.may_nest:
                _flatten(some)
            for field, held in table.held.items() if is_judged else ():
                held.add([row.get(field) for row in some])
            await self.scan.pause()

    async def hint_from_all(self, table: Table) -> None:
        """Or a value that is only on parcels which another condition ruled out would seem not to exist."""
        for held in table.held.values():
            held.clear()
        with suppress(Unavailable):
            async for ids in self.scan.ids(table.name):
                await self._look_over(table, await self.scan.read(table.name, ids, table.held), True)

    def left_out(self) -> dict[str, dict[str, int]]:
        left: defaultdict[str, dict[str, int]] = defaultdict(dict)
        for field, count in self.odd_cells.items():
            left["cells"][field] = count
        for table in self._tables.values():
            if table.unjudged:
                left["parcels" if self.main.id_field == "parcel_id" else "customers"][table.name] = (
                    table.unjudged
                )
        return left


_NO_ROWS: list[Row] = []


def _flatten(rows: list[Row]) -> None:
    if not {list, dict}.isdisjoint(map(type, chain.from_iterable(map(dict.values, rows)))):
        for row in rows:
            row.update(
                {name: Nested(encode(one).decode()) for name, one in row.items() if type(one) in (list, dict)}
            )
