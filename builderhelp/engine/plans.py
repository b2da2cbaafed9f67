"""Which sources to ask for a set of sections, worked out once for each catalog and jurisdiction."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, starmap

from msgspec import Struct
from msgspec.structs import replace

from builderhelp.access.fields import Field
from builderhelp.engine.projection import Key, SourceView
from builderhelp.engine.refining import IN_FORCE
from builderhelp.engine.sources import SectionEntry, Source, Stored
from builderhelp.engine.wording import timestamp

# A section's name; a source's key, title and time of import; and the source, unless its rows are all there is
# to say. A plain tuple, since every packet unpacks one for each source.
Part = tuple[str, Key, str, str, Source | None]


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
    sections: tuple[tuple[str, tuple[SourceView, ...]], ...]
    parts: tuple[Part, ...]
    views: Mapping[Key, SourceView]
    generations: tuple[int, ...]  # all read in one statement
    live: tuple[SourceView, ...]  # feeds and lookups
    not_covered: tuple[str, ...]  # the sections that have no source
    has_restricted: bool  # whether any source is switched on for named customers only

    def last_of(self, section: str) -> Key:
        return _key(dict(self.sections)[section][-1])


def plan_for(sections: Iterable[tuple[str, Iterable[SourceView]]]) -> Plan:
    chosen = tuple((name, tuple(views)) for name, views in sections)
    views = {_key(view): view for _, section_views in chosen for view in section_views}
    return Plan(
        sections=chosen,
        parts=tuple(chain.from_iterable(starmap(_parts, chosen))),
        views=views,
        generations=tuple(sorted(key for key in views if isinstance(key, int))),
        live=tuple(key for key in views if not isinstance(key, int)),
        not_covered=tuple(name for name, section_views in chosen if not section_views),
        has_restricted=any(view.source.audience.only_for is not None for view in views.values()),
    )


def _key(view: SourceView) -> Key:
    return view.source.origin.generation if isinstance(view.source.origin, Stored) else view


def _parts(name: str, views: Sequence[SourceView]) -> Iterator[Part]:
    if not views:
        yield name, 0, "", "", None  # holds its place in the packet
    for view in views:
        source = view.source
        if source.term and not any(field.name == source.in_force_until for field in view.fields):
            source = replace(source, term=())  # an end date that is hidden is not worked out either
        if isinstance(source.origin, Stored):
            ages = (source.fresh_for, source.stale_after, source.in_force_until) != (None, None, None)
            as_of = timestamp(int(source.origin.imported_at))
            is_unfinished = ages or source.in_part or view is not views[0]
            yield name, _key(view), source.title, as_of, source if is_unfinished else None
        else:
            yield name, view, source.title, "", source
