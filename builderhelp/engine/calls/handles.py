"""The handles that plugins get, each bound to one call by one caller."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec

from builderhelp.api import RESULT_BYTES, Documents, Packet, Passages, Row, RowFilter, Section
from builderhelp.api.errors import NotFound, Unavailable, suggest
from builderhelp.api.handles import Customer, Handle, Parcel
from builderhelp.engine.block_format import encode, exact_values
from builderhelp.engine.catalog.source import KeyedOn
from builderhelp.engine.catalog.views import Plan
from builderhelp.engine.documents.listing import list_documents
from builderhelp.engine.documents.searching import search_documents
from builderhelp.engine.rows import paging
from builderhelp.engine.rows.filters import narrow, sums_by, sums_of
from builderhelp.engine.rows.reader import Reached, allowed_plan, read_rows
from builderhelp.engine.rows.sections import sections_of


class Bound(Reached, Handle):
    __slots__ = ()
    keyed_on: KeyedOn

    def plan(self, names: Sequence[str] | None) -> Plan:
        self.call.check_open()
        catalog = self.call.admission.catalog
        return catalog.plan(self.keyed_on, self.id.partition(":")[0], (*names,) if names else None)

    async def rows(self, section: str) -> list[Row]:
        loaded, _ = sections_of(self, await read_rows(self, self.plan((section,))))
        if section not in loaded:
            return []
        if loaded[section].status == "unavailable":
            raise Unavailable(loaded[section].reason)
        return msgspec.json.decode(encode(loaded[section].rows), type=list[Row])

    async def section(
        self,
        name: str,
        cursor: str | None = None,
        only: RowFilter | None = None,
        options: Mapping[str, Any] | None = None,
    ) -> Section:
        plan = self.plan((name,))
        loaded, size = sections_of(self, await read_rows(self, plan, options))
        section = loaded.get(name)
        if section is None:
            raise NotFound(f'No section "{name}" here. {suggest(name, self._section_names())}')
        if only is not None and (section.rows or section.status == "empty"):
            fields = self.call.admission.catalog.sections[name].fields
            section.rows = narrow(exact_values(section.rows), only, fields)
            if section.status == "ok" and not section.rows:
                # Old rows that stand in for a source that is down cannot show that it has no such row.
                section.status = "unavailable" if section.stale and plan.fetched else "empty"
        self._add_sums(loaded)
        if cursor or size > RESULT_BYTES // 2:
            paging.page(self.call, f"{self.id} {name}", section, cursor)
        return section

    async def sections(
        self, names: Sequence[str] | None = None, size: int = RESULT_BYTES
    ) -> dict[str, Section]:
        loaded, rows_size = sections_of(self, await read_rows(self, self.plan(names)))
        self._fit(loaded, rows_size, size)
        return loaded

    def _fit(self, loaded: Mapping[str, Section], rows_size: int, size: int) -> list[str]:
        """Adds the sums, then cuts the sections to `size` bytes in all, and names those that go on."""
        self._add_sums(loaded)
        if rows_size + paging.SECTION_OVERHEAD * len(loaded) <= size:
            return []
        paging.share(self.call, self.id, loaded, size)
        return [name for name, section in loaded.items() if section.next_cursor]

    def _section_names(self) -> list[str]:
        return [name for name, _ in allowed_plan(self, self.plan(None)).sections]

    def _add_sums(self, loaded: Mapping[str, Section]) -> None:
        for name, (fields, apart_by) in self.call.admission.catalog.summed.items():
            section = loaded.get(name)
            if section is not None and section.status == "ok":
                rows = exact_values(section.rows)
                sums, spoiled = sums_of(rows, fields)
                section.sums = sums or None
                if sums and apart_by:
                    section.sums_by = sums_by(rows, sums, apart_by)
                if spoiled and section.reason is None:
                    section.reason = f"No sum of {', '.join(spoiled)}: a value there is not a number."


class BoundParcel(Bound, Parcel):
    __slots__ = ()
    keyed_on = "parcel"

    async def packet(self, sections: Sequence[str] | None = None, size: int = RESULT_BYTES) -> Packet:
        loaded, rows_size = sections_of(self, await read_rows(self, self.plan(sections)))
        packet = Packet(self.id, loaded)
        notes = []
        if sections and not loaded.keys() >= set(sections):
            notes.append(f"Not all of those sections exist. These do: {', '.join(self._section_names())}.")
        if cut := self._fit(loaded, rows_size, size):
            notes.append(
                f"Rows were left out of: {', '.join(cut)}. Pass a section's next_cursor to its own tool."
            )
        if notes:
            packet.note = " ".join(notes)
        return packet

    async def customer_ids(self) -> list[str]:
        self.call.check_open()
        reach, today = self.call.admission.reach, self.call.today
        links = await self.call.services.records.links_of_parcel(self.id)
        return sorted(
            {link.customer for link in links if link.is_current(today) and reach.has_customer(link.customer)}
        )

    async def documents(self) -> Documents:
        found, gaps = await list_documents(self)
        return Documents(found, next(iter(gaps.values()), None))

    async def search_documents(self, query: str) -> Passages:
        return await search_documents(self, query)


class BoundCustomer(Bound, Customer):
    __slots__ = ()
    keyed_on = "customer"

    async def parcel_ids(self) -> list[str]:
        self.call.check_open()
        reach = self.call.admission.reach
        if reach.everything:
            links = await self.call.services.records.links_around([self.id])
            return sorted({link.parcel for link in links if link.customer == self.id})
        return sorted(parcel for parcel, standing in reach.parcels.items() if self.id in standing.customers)
