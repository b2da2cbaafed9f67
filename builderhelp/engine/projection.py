"""Cuts a source's rows to those, and the fields of those, that a caller may see.

Every row of every source passes through here: imported, fetched or computed.
"""

import re
from collections.abc import Callable, Iterable
from typing import Any

import msgspec

from builderhelp.access.fields import AMOUNT_IN_TEXT, Field, hides_numbers, judge_field, readable_labels
from builderhelp.access.reach import Reach, Standing
from builderhelp.access.rows import Sight, judge_row
from builderhelp.engine.sources import Block, Source, Stored

_NONE = Sight.NONE
_is_no_amount = re.compile(f'"(?!{AMOUNT_IN_TEXT})|[tf]'.encode()).match  # JSON text, or a boolean

Projection = Callable[[bytes], list[Any]]


class SourceView:
    """A source as seen by one set of labels."""

    def __init__(self, source: Source, role_labels: frozenset[str]) -> None:
        self.source = source
        self._role_labels = role_labels
        self._owner = source.owner
        # By whether the parcel is suppressed, then by sight.
        self._projections: tuple[dict[Sight, Projection], ...] = ({}, {})
        self.fields = [field for field in self.fields_for(Sight.WHOLE) if not self._is_doubtful(field)]

    def rows(self, blocks: Iterable[Block], reach: Reach, standing: Standing, suppressed: bool) -> list[Any]:
        rows: list[Any] = []
        for customer, body in blocks:
            sight = judge_row(self._owner, customer, reach, standing)[0]
            if sight is not _NONE:
                project = self._projections[suppressed].get(sight) or self._projection(sight, suppressed)
                rows += project(body)
        return rows

    def judge(self, field: Field, sight: Sight, suppressed: bool = False) -> tuple[bool, str]:
        labels = readable_labels(self._role_labels, sight, suppressed)
        return judge_field(field, self.source.audience.scope or "", labels, sight, self.source.customer_field)

    def fields_for(self, sight: Sight, suppressed: bool = False) -> list[Field]:
        return [field for field in self.source.fields if self.judge(field, sight, suppressed)[0]]

    def _is_doubtful(self, field: Field) -> bool:
        labels = readable_labels(self._role_labels, Sight.WHOLE, suppressed=False)
        return hides_numbers(field, self.source.audience.scope or "", labels)

    def _projection(self, sight: Sight, suppressed: bool) -> Projection:
        # Decoding into a struct of the visible fields skips all others, named or not, and leaves values
        # as the bytes they were stored as.
        fields = {f"f{index}": field for index, field in enumerate(self.fields_for(sight, suppressed))}
        row: Any = msgspec.defstruct(
            "Row",
            [(slot, msgspec.Raw, msgspec.UNSET) for slot in fields],
            rename={slot: field.name for slot, field in fields.items()},
            gc=False,
        )
        doubtful = [slot for slot, field in fields.items() if self._is_doubtful(field)]
        held = self.source.origin.fields if isinstance(self.source.origin, Stored) else None
        if held is not None and not doubtful and held <= {field.name for field in fields.values()}:
            row = msgspec.Raw  # there is nothing to skip
        project: Projection = msgspec.json.Decoder(list[row]).decode
        if doubtful:
            project = _without_numbers(project, doubtful)
        self._projections[suppressed][sight] = project
        return project


def _without_numbers(project: Projection, slots: list[str]) -> Projection:
    def project_text(body: bytes) -> list[Any]:
        rows = project(body)
        for row in rows:
            for slot in slots:
                value = getattr(row, slot)
                if value is not msgspec.UNSET and not _is_no_amount(value):
                    setattr(row, slot, msgspec.UNSET)
        return rows

    return project_text
