"""A drawing of a lot, with the parts of it that the caller's overlays are about."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from builderhelp.api import LotMap, MapPiece, Unavailable
from builderhelp.engine.block_format import encode
from builderhelp.engine.catalog.views import Plan
from builderhelp.engine.places.outlines import Outline, measuring, outline_of
from builderhelp.engine.places.overlays import Overlay, Part
from builderhelp.engine.rows.reader import Reached
from builderhelp.places.grid import meters_a_degree


async def lot_map(reached: Reached, plan: Plan) -> LotMap | None:
    outline = await outline_of(reached)
    if outline is None or not outline.area:
        return None
    parts: list[tuple[str, Part]] = []
    for section, views in plan.sections:
        for view in views:
            if isinstance(overlay := view.source.origin, Overlay) and reached.has_source(view.source):
                with suppress(Unavailable):  # its section says so
                    fetched, own = await overlay.parts(reached, view)
                    reached.call.fresh_until = min(reached.call.fresh_until, fetched.fresh_until)
                    parts += [(section, part) for part in own]
    return await measuring(outline.size, _drawn, outline, parts)


def _drawn(outline: Outline, parts: Sequence[tuple[str, Part]]) -> LotMap:
    from builderhelp.places.shapes import drawn

    west, south, east, north = box = outline.box
    across, down = meters_a_degree((south + north) / 2)
    return LotMap(
        outline.place,
        round((east - west) * across, 2),
        round((north - south) * down, 2),
        drawn(outline.shape, box),
        [MapPiece(name, msgspec.json.decode(encode(one.row)), drawn(one.shape, box)) for name, one in parts],
    )
