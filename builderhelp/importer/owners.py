"""Whose a row is that takes its customer from the record it hangs off, once that record names another.

A row that was here before keeps its customer. A new one is the new customer's only if the last import knew of
the change, and none of the earlier rows has gone: it might be one of those, edited. Else it is for staff.
"""

from collections import defaultdict
from collections.abc import AsyncIterator, Collection, Iterator, Mapping

from builderhelp.api import Row
from builderhelp.api.ids import field_name
from builderhelp.engine.block_format import values_of
from builderhelp.importer.plan import ImportPlan
from builderhelp.importer.staging import StagedRow, Staging
from builderhelp.store.backends.database import Database
from builderhelp.store.records.definitions import digest_of
from builderhelp.store.records.imported_keys import all_blocks
from builderhelp.store.records.imports import Generation
from builderhelp.values.columns import TableColumn, columns_named, joined_id
from builderhelp.values.wording import counted

_Earlier = tuple[str, Row, str]  # the number of the record that a row hung off, the row, and its customer


class Owners:
    def __init__(self, plan: ImportPlan, earlier: Mapping[str, list[tuple[Row, str]]]) -> None:
        self._plan = plan
        self.contested = earlier  # by record, where some of its rows were another customer's
        self._waiting: defaultdict[str, list[tuple[int, StagedRow]]] = defaultdict(list)
        self.resold: set[str] = set()  # digests, so that no customer's id outlives their erasure
        self.notes: list[str] = []

    def hold(self, record: str, line: int, row: StagedRow) -> None:
        self._waiting[record].append((line, row))

    def settled(self, fields: Collection[str]) -> Iterator[StagedRow]:
        """The rows that were held, each with its customer. `fields` are this file's."""
        before = self._plan.earlier
        if before is None:
            return
        common = sorted(before.kinds.keys() & fields)

        def content(row: Row) -> str:
            return repr([row.get(field) for field in common])

        kept, untold = 0, []
        for record, waiting in self._waiting.items():
            buyer = waiting[0][1][2]
            owners: defaultdict[str, list[str]] = defaultdict(list)
            for row, customer in self.contested[record]:
                owners[content(row)].append(customer)
            candidates = (owners[content(values_of([row[3].encode()])[0])] for _, row in waiting)
            found = [some.pop() if some else None for some in candidates]
            self.resold.add(change := digest_of(repr((record, buyer))))
            is_clear = (
                before.tally
                and change in before.tally.resold
                and all(set(left) <= {buyer} for left in owners.values())
            )
            for (line, (key, day, _, body)), known in zip(waiting, found, strict=True):
                owner = known if known is not None else buyer if is_clear else ""
                kept += owner not in ("", buyer)
                untold += [line] * (not owner and bool(buyer))
                yield key, day, owner, body
        via = (self._plan.recipe.via or "").partition(".")[0]
        if kept:
            self.notes.append(
                f"Kept with their earlier customer, though {via} now names another: {counted(kept, 'row')}."
            )
        if untold:
            lines = ", ".join(map(str, sorted(untold)[:10])) + ", ..." * (len(untold) > 10)
            self.notes.append(
                f"For staff alone, since {via} has changed customer and whose they are cannot be told: "
                f"{counted(len(untold), 'row')} (at {lines}). "
                "Give the file a column of customers, with --customer."
            )


async def load_owners(database: Database, plan: ImportPlan, staging: Staging) -> Owners:
    """`staging` has the records that the rows hang off."""
    earlier: defaultdict[str, list[tuple[Row, str]]] = defaultdict(list)
    if plan.parent and plan.earlier and plan.definition.customer:
        contested = set()
        async for rows in _rows_without_customer(database, plan, plan.earlier):
            parents = staging.parents({record for record, _, _ in rows})
            contested |= {
                record
                for record, _, customer in rows
                if any(now != customer for _, now in parents.get(record, ()))
            }
        if contested:
            async for rows in _rows_without_customer(database, plan, plan.earlier):
                for record, row, customer in rows:
                    if record in contested:
                        earlier[record].append((row, customer))
    return Owners(plan, dict(earlier))


async def _rows_without_customer(
    database: Database, plan: ImportPlan, generation: Generation
) -> AsyncIterator[list[_Earlier]]:
    """Those that named none of their own."""
    stored = [TableColumn(field, field) for field in generation.kinds]
    numbered_by = [column.field for name in plan.recipe.parcel for column in columns_named(name, stored)[:1]]
    own = field_name(plan.definition.customer or "")
    async for blocks in all_blocks(database, generation.id):
        yield [
            (joined_id(str(row.get(field, "")) for field in numbered_by), row, customer or "")
            for _, customer, body in blocks
            for row in values_of([bytes(body)[1:-1]])
            if not (customer and row.get(own) == customer)
        ]
