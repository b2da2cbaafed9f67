"""Finds parcels within a caller's reach."""

from __future__ import annotations

from typing import TYPE_CHECKING

from builderhelp.api.errors import NotFound
from builderhelp.api.results import ParcelMatch, ParcelMatches

if TYPE_CHECKING:
    from builderhelp.engine.call import Call

PAGE_PARCELS = 50


async def parcels_from(call: Call, first: str, limit: int) -> list[str]:
    """The parcels in reach, in order of id, from `first` on."""
    reach = call.admission.reach
    if reach.everything:
        generations = call.admission.catalog.snapshot.parcel_generations
        return await call.services.records.parcels_from(generations, first, limit)
    return sorted(parcel for parcel in reach.parcels if parcel >= first)[:limit]


async def find_parcels(call: Call, query: str | None, cursor: str | None) -> ParcelMatches:
    if query:
        try:
            found = [(await call.parcel(query)).id]
        except NotFound:
            found = []
    else:
        first = call.position("parcels", cursor, str) if cursor else ""
        found = await parcels_from(call, first, PAGE_PARCELS + 1)
    parcels = [call.open_parcel(parcel) for parcel in found[:PAGE_PARCELS]]
    return ParcelMatches(
        [ParcelMatch(parcel.id, await parcel.customer_ids()) for parcel in parcels],
        call.cursor("parcels", found[-1]) if len(found) > PAGE_PARCELS else None,
    )
