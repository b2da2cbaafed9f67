"""What one caller may see of a parcel in a search. All that is matched, ranked or shown comes from here."""

from __future__ import annotations

from typing import TYPE_CHECKING

from msgspec import Struct

from builderhelp.access.calls import switched_on_for
from builderhelp.access.fields import PERSONAL
from builderhelp.access.rows import Sight
from builderhelp.api.results import ParcelMatch
from builderhelp.engine.block_format import values_of
from builderhelp.engine.catalog.views import SourceView, visible_rows
from builderhelp.engine.records import NAME_FIELD
from builderhelp.engine.search.queries import NAMES
from builderhelp.engine.search.words import terms_of
from builderhelp.sources.lookups import CUSTOMER_FIELD, PARCEL_FIELD

if TYPE_CHECKING:
    from builderhelp.engine.calls.call import Call

_MAX_SHOWN_FIELDS = 8
_MAX_SHOWN_TEXT = 120


class Profile(Struct, gc=False):
    match: ParcelMatch
    terms: dict[int, set[str]]


class Profiles:
    def __init__(self, call: Call) -> None:
        self._call = call
        self._views: dict[int, SourceView] = {}
        self.fields: dict[int, list[str]] = {}  # those searched and visible, by generation
        self.skips_live_sources = False
        catalog = call.admission.catalog
        for section in catalog.sections.values():
            for view in section.sources:
                source = view.source
                if not source.search or source.keyed_on != "parcel":
                    continue
                visible = {field.name for field in view.fields_for(Sight.WHOLE)}
                if not (fields := [name for name in source.search if name in visible]):
                    continue
                for stored in source.stored:
                    self._views[stored.generation] = view
                    self.fields[stored.generation] = fields
                if not source.stored:
                    self.skips_live_sources = True
        self._generations = tuple(sorted(self._views))
        if PERSONAL in catalog.labels:
            self.fields[NAMES] = [NAME_FIELD]

    async def of(self, parcel: str) -> Profile:
        """The parcel must be in reach."""
        call = self._call
        reach, records = call.admission.reach, call.services.records
        standing = reach.standing(parcel)
        assert standing is not None
        suppressed = parcel in call.admission.catalog.snapshot.suppressed
        blocks = await records.blocks(self._generations, parcel) if self._generations else ()
        visible = visible_rows(self._views, blocks, reach, standing, suppressed)

        terms: dict[int, set[str]] = {}
        shown: dict[str, str] = {}
        for generation, rows in visible.items():
            view = self._views[generation]
            if not switched_on_for(view.source.audience, reach, standing.customers):
                continue
            held = terms[generation] = set()
            for row in values_of(rows):
                for field in self.fields[generation]:
                    if (value := row.get(field)) is not None:
                        held.update(terms_of(field, value))
                        if len(shown) < _MAX_SHOWN_FIELDS and field not in (PARCEL_FIELD, CUSTOMER_FIELD):
                            shown.setdefault(field, str(value)[:_MAX_SHOWN_TEXT])

        current: list[str] = []
        others: list[str] = []
        names = {}
        for link, name in await records.search.holders(parcel):
            if reach.everything or link.customer in standing.customers:
                (current if link.is_current(call.today) else others).append(link.customer)
                if name and NAMES in self.fields and not suppressed:
                    names[link.customer] = name[:_MAX_SHOWN_TEXT]
                    terms.setdefault(NAMES, set()).update(terms_of(NAME_FIELD, name))
        match = ParcelMatch(
            parcel,
            current,
            other_customer_ids=others or None,
            customer_names=names or None,
            fields=shown or None,
        )
        return Profile(match, terms)
