"""Finds parcels by position, nearest first, among those that a caller reaches."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence

from builderhelp.api import ParcelMatches, ToolError
from builderhelp.engine.call_state import CallState
from builderhelp.engine.places.outlines import measuring, visible_shapes
from builderhelp.engine.records import StoredShape
from builderhelp.engine.rows.reader import Reached
from builderhelp.engine.search.finding import fitting
from builderhelp.engine.search.profiles import Profiles
from builderhelp.engine.timeouts import read_each
from builderhelp.places.grid import box_around

MAX_METERS = 10_000
NEAREST_FEW = 5
PAGE_PARCELS = 100
_FIRST_METERS = 75
_TURN_PARCELS = 200
_NO_OUTLINES = "No source that you can read has outlines or positions. Search by address instead."
_NEAREST = "No parcel that you can see holds this point. These are the nearest."
_NONE_NEAR = "No parcel that you can see, and whose position is known, is within {:,g} m of this point."

Found = tuple[float, str]  # meters, and the parcel


async def find_nearby(
    call: CallState, latitude: float, longitude: float, meters: float | None, cursor: str | None
) -> ParcelMatches:
    if not (abs(latitude) <= 90 and abs(longitude) <= 180):
        raise ToolError("Give degrees: latitude from -90 to 90, and longitude from -180 to 180.")
    if meters is not None and not 0 <= meters <= MAX_METERS:
        raise ToolError(f"within_meters is from 0 to {MAX_METERS:,}.")
    if not call.admission.catalog.outlined:
        return ParcelMatches([], note=_NO_OUTLINES)
    purpose, search, note = f"near {latitude} {longitude} {meters}", _Search(call, longitude, latitude), None
    after = call.position(purpose, cursor, tuple[float, str]) if cursor else (-1.0, "")
    found = await search.nearest(meters or 0, after, PAGE_PARCELS + 1)
    if not (found or cursor) and meters is None:
        found, note = await search.nearest(MAX_METERS, after, NEAREST_FEW), _NEAREST
    if not found:
        return ParcelMatches([], note=_NONE_NEAR.format(MAX_METERS if meters is None else meters))
    profiles = await read_each(Profiles(call).of, [parcel for _, parcel in found[:PAGE_PARCELS]])
    matches = [profile.match for profile in profiles]
    for match, (distance, _) in zip(matches, found, strict=False):
        match.distance_meters = max(round(distance, 1), 0.1) if distance else 0
    count = fitting(matches, PAGE_PARCELS)
    call.parcels += [match.parcel_id for match in matches[:count]]
    more = count < len(found) and not note
    return ParcelMatches(matches[:count], call.cursor(purpose, found[count - 1]) if more else None, note)


class _Search:
    def __init__(self, call: CallState, longitude: float, latitude: float) -> None:
        self._call, self._point = call, (longitude, latitude)
        self._outlined, self._index = call.admission.catalog.outlined, call.services.records.outlines

    async def nearest(self, limit: float, after: Found, wanted: int) -> list[Found]:
        """The grid is for one who reaches all. For anyone else, their own parcels are read, and no other."""
        reach, meters = self._call.admission.reach, min(limit, max(after[0], 0) + _FIRST_METERS)
        while True:
            if reach.everything:
                stored = await self._around(meters)
            else:
                stored, meters = await self._index.of_parcels((*self._outlined,), [*reach.parcels]), limit
            found = sorted(one for one in await self._measured(stored, meters) if after < one)
            if len(found) >= wanted or meters >= limit:
                return found[:wanted]
            meters = min(limit, meters * 1.5)

    async def _around(self, meters: float) -> Sequence[StoredShape]:
        box, stored = box_around(*self._point, meters), list[StoredShape]()
        for generation, (_, layer) in self._outlined.items():
            stored += await self._index.meeting(generation, layer, box)
        if len(self._outlined) > 1:  # a parcel's outline may be in another source, and elsewhere
            return [*await self._index.of_parcels((*self._outlined,), sorted({one[1] for one in stored}))]
        return stored

    async def _measured(self, stored: Iterable[StoredShape], meters: float) -> list[Found]:
        call, by_parcel = self._call, defaultdict[str, list[StoredShape]](list)
        for one in stored:
            by_parcel[one[1]].append(one)
        shown: list[tuple[str, bytes]] = []
        for number, (parcel, own) in enumerate(by_parcel.items(), 1):
            if standing := call.admission.reach.standing(parcel):
                shown += [(parcel, one) for one in await visible_shapes(Reached(call, parcel, standing), own)]
            if not number % _TURN_PARCELS:
                await asyncio.sleep(0)
        return await measuring(sum(len(shape) for _, shape in shown), self._within, shown, meters)

    def _within(self, shown: Sequence[tuple[str, bytes]], meters: float) -> list[Found]:
        from builderhelp.places import shapes

        if not (meters and shown):
            return [(0.0, one) for one in {key for key, shape in shown if shapes.holds(shape, *self._point)}]
        distances = shapes.distances([shape for _, shape in shown], *self._point)
        farthest_first = sorted(zip(distances, (parcel for parcel, _ in shown), strict=True), reverse=True)
        least = {parcel: distance for distance, parcel in farthest_first if distance <= meters}
        return [(distance, parcel) for parcel, distance in least.items()]
