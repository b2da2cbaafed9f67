"""Cuts a source's rows to those, and the fields of those, that a caller may see.

Every row of every source passes through here: imported, fetched or computed.
"""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from itertools import chain, starmap
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Raw, Struct
from msgspec.structs import replace

from builderhelp.access.fields import AMOUNT_IN_TEXT, Field, hides_numbers, judge_field, readable_labels
from builderhelp.access.reach import Reach, Standing
from builderhelp.access.rows import Sight, judge_row
from builderhelp.engine.block_format import cutting_at_fences, encode, row_type, whole_rows
from builderhelp.engine.catalog.source import SectionEntry, Source, Stored
from builderhelp.engine.rows.filters import IN_FORCE
from builderhelp.values.wording import timestamp

_NONE = Sight.NONE
_is_no_amount = re.compile(f'"(?!{AMOUNT_IN_TEXT})|[tf]'.encode()).match  # JSON text, or a boolean

Projection = Callable[[bytes], bytes]  # from a block to the rows that show, apart by commas


class SourceView:
    """A source as seen by one set of labels."""

    def __init__(self, source: Source, role_labels: frozenset[str]) -> None:
        self.source = source
        self._role_labels = role_labels
        self.owner = source.owner
        # By whether the parcel is suppressed, then by sight.
        self.projections: tuple[dict[Sight, Projection], ...] = ({}, {})
        self.fields = [field for field in self.fields_for(Sight.WHOLE) if not self._is_doubtful(field)]

    def judge(self, field: Field, sight: Sight, suppressed: bool = False) -> tuple[bool, str]:
        labels = readable_labels(self._role_labels, sight, suppressed)
        return judge_field(field, self.source.audience.scope or "", labels, sight, self.source.customer_field)

    def fields_for(self, sight: Sight, suppressed: bool = False) -> list[Field]:
        return [field for field in self.source.fields if self.judge(field, sight, suppressed)[0]]

    def _is_doubtful(self, field: Field) -> bool:
        labels = readable_labels(self._role_labels, Sight.WHOLE, suppressed=False)
        return hides_numbers(field, self.source.audience.scope or "", labels)

    def projection(self, sight: Sight, suppressed: bool) -> Projection:
        fields, origin = self.fields_for(sight, suppressed), self.source.origin
        names = [field.name for field in fields]
        doubtful = [field.name for field in fields if self._is_doubtful(field)]
        project = _keeping(names, doubtful)
        # Where it is known what the rows hold, the same cut can often be made without reading them.
        if isinstance(origin, Stored) and origin.fields is not None and not doubtful:
            hidden = origin.fields.difference(names)
            if not hidden:
                project = whole_rows
            elif hidden == origin.fenced:
                project = cutting_at_fences(project)
        self.projections[suppressed][sight] = project
        return project


Key = int | SourceView  # an imported source's generation, or a live source itself
K = TypeVar("K", bound=Key)


def visible_rows(
    views: Mapping[K, SourceView],
    blocks: Iterable[tuple[K, str | None, bytes]],
    reach: Reach,
    standing: Standing,
    suppressed: bool,
) -> dict[K, list[bytes]]:
    """What shows of the blocks of one parcel or customer, for each source that has any to show."""
    shown: dict[K, list[bytes]] = {}
    for key, customer, body in blocks:
        view = views[key]
        sight, _ = judge_row(view.owner, customer, reach, standing)
        if sight is not _NONE:
            project = view.projections[suppressed].get(sight) or view.projection(sight, suppressed)
            if not (rows := project(body)):
                continue
            if key in shown:
                shown[key].append(rows)
            else:
                shown[key] = [rows]
    return shown


def _keeping(names: Sequence[str], doubtful: Collection[str]) -> Projection:
    """Keeps these fields alone, and the doubtful among them only where they hold no amount."""
    # Decoding into a struct skips all other fields, named or not, and leaves values as the bytes they were.
    kind: Any = row_type(names, Raw, UNSET)
    decode = msgspec.json.Decoder(list[kind]).decode
    checked = [slot for slot, name in zip(kind.__struct_fields__, names, strict=True) if name in doubtful]

    def project(body: bytes) -> bytes:
        rows = decode(body)
        for slot in checked:
            for row in rows:
                value = getattr(row, slot)
                if value is not UNSET and not _is_no_amount(value):
                    setattr(row, slot, UNSET)
        return encode(rows)[1:-1]

    return project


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
