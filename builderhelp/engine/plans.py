"""Which sources to ask for a set of sections, worked out once for each catalog and jurisdiction."""

from collections.abc import Iterable

from msgspec import Struct

from builderhelp.access.fields import Field
from builderhelp.engine.projection import SourceView
from builderhelp.engine.refining import IN_FORCE
from builderhelp.engine.sources import SectionEntry, Stored
from builderhelp.engine.wording import timestamp

# A source; its generation, or 0 for a live one; its title; when it was imported; whether time changes it.
# A plain tuple, since every packet unpacks one for each section.
Part = tuple[SourceView, int, str, str, bool]


class SectionView(Struct, frozen=True):
    """A section, with those of its sources that a catalog may read."""

    entry: SectionEntry
    sources: tuple[SourceView, ...]

    @property
    def fields(self) -> list[Field]:
        fields: dict[str, Field] = {}
        for view in self.sources:
            for field in view.fields:
                first = fields.setdefault(field.name, field)
                if first.kind != field.kind:
                    fields[field.name] = Field(field.name, description=first.description)
            if view.source.in_force_until in fields:
                fields[IN_FORCE.name] = IN_FORCE
        return list(fields.values())


class Plan(Struct, frozen=True):
    sections: tuple[tuple[str, tuple[SourceView, ...]], ...]  # no source means not covered
    parts: tuple[tuple[str, tuple[Part, ...]], ...]
    generations: tuple[int, ...]  # all read in one statement
    live: tuple[SourceView, ...]  # feeds and lookups
    has_restricted: bool  # whether any source is switched on for named customers only


def plan_for(sections: Iterable[tuple[str, Iterable[SourceView]]]) -> Plan:
    chosen = tuple((name, tuple(views)) for name, views in sections)
    views = [view for _, section_views in chosen for view in section_views]
    origins = [view.source.origin for view in views]
    return Plan(
        sections=chosen,
        parts=tuple((name, tuple(map(_part, section_views))) for name, section_views in chosen),
        generations=tuple(sorted(origin.generation for origin in origins if isinstance(origin, Stored))),
        live=tuple(view for view in views if not isinstance(view.source.origin, Stored)),
        has_restricted=any(view.source.audience.only_for is not None for view in views),
    )


def _part(view: SourceView) -> Part:
    source = view.source
    if not isinstance(source.origin, Stored):
        return view, 0, source.title, "", True
    ages = (source.fresh_for, source.stale_after, source.in_force_until) != (None, None, None)
    return view, source.origin.generation, source.title, timestamp(int(source.origin.imported_at)), ages
