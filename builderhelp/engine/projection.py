"""Cuts a source's rows to those, and the fields of those, that a caller may see.

Every row of every source passes through here: imported, fetched or computed.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET, Raw

from builderhelp.access.fields import AMOUNT_IN_TEXT, Field, hides_numbers, judge_field, readable_labels
from builderhelp.access.reach import Reach, Standing
from builderhelp.access.rows import Sight, judge_row
from builderhelp.engine.encoding import encode, row_type
from builderhelp.engine.fences import cutting_at_fences, whole_rows
from builderhelp.engine.sources import Source, Stored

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
