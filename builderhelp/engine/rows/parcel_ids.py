"""Turns an id as a caller typed it into one parcel within their reach."""

from __future__ import annotations

import asyncio
from collections.abc import Iterable
from typing import TYPE_CHECKING

from builderhelp.api.errors import NotFound, ToolError, Unavailable
from builderhelp.api.ids import MAX_ID_LENGTH, is_placeholder, split_parcel_id
from builderhelp.engine.catalog.source import Computed, Stored
from builderhelp.sources.live.retry import forget_outcome

if TYPE_CHECKING:
    from builderhelp.engine.calls.call import Call

_MAX_LISTED = 50


def no_such_parcel(typed: str) -> NotFound:
    """The one answer for a parcel that is unknown and for one that is out of reach."""
    return NotFound(
        f'No parcel "{typed[:MAX_ID_LENGTH]}" was found. An id is JURISDICTION:ID; '
        "find_parcels lists the ones that you can see."
    )


async def resolve_parcel(call: Call, typed: str) -> str:
    if found := await parcels_named(call, typed):
        return _only(typed, found)
    raise no_such_parcel(typed)


async def parcels_named(call: Call, typed: str, *, asks_upstream: bool = True) -> list[str]:
    """Tries the id as typed, then in each source's spelling, then as an alias, then at the live sources."""
    jurisdiction, local_id = split_parcel_id(typed)
    if len(typed) > MAX_ID_LENGTH or not local_id.isprintable() or is_placeholder(local_id):
        return []
    snapshot = call.admission.catalog.snapshot
    places = [jurisdiction] if jurisdiction else await jurisdictions(call)

    exact = [f"{place}:{local_id}" for place in places]
    if found := await _known(call, exact):
        return found
    respelled = [spelling for place in places for spelling in snapshot.spellings(place, local_id)]
    if found := await _known(call, respelled):
        return found
    records = call.services.records
    aliased = [
        parcel for alias in dict.fromkeys(exact + respelled) for parcel in await records.aliased(alias)
    ]
    if found := await _known(call, aliased):
        return found
    if asks_upstream and call.admission.reach.everything:
        others = [spelling for spelling in dict.fromkeys(respelled) if spelling not in exact]
        return await _held_upstream(call, aliased or exact) or await _held_upstream(call, others)
    return []


async def jurisdictions(call: Call) -> list[str]:
    snapshot, reach = call.admission.catalog.snapshot, call.admission.reach
    if reach.everything:
        linked: Iterable[str] = await call.services.records.linked_jurisdictions()
    else:
        linked = (parcel.partition(":")[0] for parcel in reach.parcels)
    return sorted(snapshot.jurisdictions.union(linked))


async def _known(call: Call, candidates: Iterable[str]) -> list[str]:
    reach = call.admission.reach
    if not reach.everything:
        return [parcel for parcel in dict.fromkeys(candidates) if parcel in reach.parcels]
    generations, records = call.admission.catalog.snapshot.parcel_generations, call.services.records
    return [parcel for parcel in dict.fromkeys(candidates) if await records.has_parcel(generations, parcel)]


async def _held_upstream(call: Call, candidates: list[str]) -> list[str]:
    """The candidates that a back end has a row for. While one is down, none can be ruled out."""
    asked = [
        (parcel, origin)
        for parcel in candidates
        for view in call.admission.catalog.plan("parcel", parcel.partition(":")[0], None).live
        if not isinstance(origin := view.source.origin, Computed | Stored)
    ]
    # The sections take these over, so that no source is asked twice and none costs two deadlines.
    begun = {(feed, parcel): asyncio.ensure_future(feed.fetch(parcel)) for parcel, feed in asked}
    call.fetching = dict(begun)
    fetches = {fetch: parcel for (_, parcel), fetch in begun.items()}
    for fetch in fetches:
        fetch.add_done_callback(forget_outcome)
    held: set[str] = set()
    doubtful: set[str] = set()
    pending = set(fetches)
    while pending and not (held and len(candidates) == 1):  # one row settles a lone candidate
        done, pending = await asyncio.wait(pending, return_when=asyncio.FIRST_COMPLETED)
        for fetch in done:
            if fetch.exception() is not None:
                doubtful.add(fetches[fetch])
            elif fetch.result().blocks:
                held.add(fetches[fetch])
    if not held and len(doubtful) > 1:
        raise Unavailable("A source is unavailable, so this id cannot be placed. Give it as JURISDICTION:ID.")
    return sorted(held or doubtful)


def _only(typed: str, found: list[str]) -> str:
    if len(found) > 1:
        listed = ", ".join(sorted(found)[:_MAX_LISTED])
        raise ToolError(f'"{typed}" names {len(found)} parcels: {listed}. Call again with one of them.')
    return found[0]
