"""A parcel's outline as one caller may see it. Packets, search by position and overlays all go by this."""

import asyncio
import re
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any, TypeVar

from builderhelp.access.rows import Sight, judge_row
from builderhelp.api import Place
from builderhelp.engine.block_format import values_of
from builderhelp.engine.catalog.views import plan_of_stored
from builderhelp.engine.records import StoredShape
from builderhelp.engine.rows.reader import Reached, read_rows
from builderhelp.places.grid import Box, meters_a_degree
from builderhelp.values.addresses import part_of

_LONG_BYTES = 100_000
# Not a street's own number, as in 5th Ave, nor the 0 of a lot that has none.
_HOUSE_NUMBER = re.compile(r"0*[1-9]\d*[a-z]?\b", re.IGNORECASE)
T = TypeVar("T")


async def measuring(size: int, work: Callable[..., T], *arguments: Any) -> T:
    """Work on that many bytes of shapes. On many, it keeps off the event loop."""
    return await asyncio.to_thread(work, *arguments) if size > _LONG_BYTES else work(*arguments)


class Outline:
    def __init__(self, stored: Sequence[bytes]) -> None:
        from builderhelp.places import shapes  # shapely is loaded only where there are outlines

        self.size = sum(map(len, stored))
        self.shape = shapes.shape_of(stored)
        self.area: float = self.shape.area  # in square degrees; 0 for a point
        self.longitude, self.latitude = shapes.position_of(self.shape)
        across, down = meters_a_degree(self.latitude)
        self.square_meters = self.area * across * down

    @cached_property
    def box(self) -> Box:
        west, south, east, north = self.shape.bounds
        return west, south, east, north

    @property
    def place(self) -> Place:
        return Place(round(self.latitude, 7), round(self.longitude, 7), round(self.square_meters, 1) or None)


async def visible_shapes(reached: Reached, stored: Sequence[StoredShape]) -> list[bytes]:
    """Of a parcel's stored shapes, those from the first source that shows this caller any.

    A shape shows where the row that it came with does, and a point where its two columns do too.
    """
    admission = reached.call.admission
    for generation, (view, layer) in admission.catalog.outlined.items():
        shown = []
        for own, _, customer, _, shape in stored:
            if own == generation:
                sight, _ = judge_row(view.owner, customer, admission.reach, reached.standing)
                if sight is not Sight.NONE and view.shows(layer.fields, sight, reached.suppressed):
                    shown.append(shape)
        if shown and reached.has_source(view.source):
            return shown if not reached.suppressed or await _shows_address(reached) else []
    return []


async def _shows_address(reached: Reached) -> bool:
    """A position is an address in other words, so a suppressed parcel has one only where it has both."""
    sections = reached.call.admission.catalog.sections.values()
    views = (view for one in sections for view in one.sources if view.source.keyed_on == "parcel")
    visible = await read_rows(reached, plan_of_stored(view for view in views if view.source.search))
    for key, rows in visible.shown.items():
        searched = visible.plan.views[key].source.search
        for row in values_of(rows):
            parts = {part_of(field): str(row[field]) for field in searched if row.get(field)}
            starts = ("address", "location", "street", *["number"] * ("street" in parts))
            if any(_HOUSE_NUMBER.match(text) for part, text in parts.items() if part in starts):
                return True
    return False


async def outline_of(reached: Reached) -> Outline | None:
    call = reached.call
    if call.last_outline is not None and call.last_outline[0] == reached.id:  # each overlay asks again
        known: Outline | None = call.last_outline[1]
        return known
    generations, outline = tuple(call.admission.catalog.outlined), None
    if generations:
        stored = await call.services.records.outlines.of_parcels(generations, [reached.id])
        if shown := await visible_shapes(reached, stored):
            outline = await measuring(sum(map(len, shown)), Outline, shown)
    call.last_outline = reached.id, outline
    return outline
