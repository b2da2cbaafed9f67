"""The parcels in a caller's reach, in order: the builder's own homes, and then the county's others."""

import asyncio

from builderhelp.api.ids import JOB
from builderhelp.engine.call_state import CallState
from builderhelp.engine.timeouts import read_each

# Whether it is past the builder's own homes, and a parcel's id.
Place = tuple[bool, str]


async def parcels_from(call: CallState, first: str, limit: int) -> list[str]:
    """The parcels in reach, in order of id, from `first` on."""
    reach = call.admission.reach
    if reach.everything:
        generations = call.admission.catalog.snapshot.parcel_generations
        return await call.services.records.parcels_from(generations, first, limit)
    return sorted(parcel for parcel in reach.parcels if parcel >= first)[:limit]


async def own_homes_first(call: CallState, start: Place, limit: int) -> list[Place]:
    """A home of the builder's has a job or a customer. One who does not reach all has no others."""
    is_past, first = start
    if not call.admission.reach.everything:
        return [(False, parcel) for parcel in await parcels_from(call, first, limit)]
    records, sections = call.services.records, call.admission.catalog.sections.values()
    sources = [view.source for section in sections for view in section.sources if view.source.is_of_jobs]
    jobs = tuple(sorted(one.generation for source in sources for one in source.origin.stored))

    async def is_own(parcel: str) -> bool:
        return _is_job(parcel) or await records.has_parcel(jobs, parcel)

    found: list[Place] = []
    if not is_past:
        unplaced = filter(_is_job, await parcels_from(call, max(first, f"{JOB}:"), limit))
        own = sorted({*await records.parcels_from(jobs, first, limit), *unplaced})
        found, first = [(False, parcel) for parcel in own[:limit]], ""
    while len(found) < limit:
        some = await parcels_from(call, first, limit + 1)
        ours = await read_each(is_own, some[:limit])
        found += [(True, parcel) for parcel, is_ours in zip(some, ours, strict=False) if not is_ours]
        if len(some) <= limit:
            break
        first = some[limit]
        await asyncio.sleep(0)
    return found[:limit]


def _is_job(parcel: str) -> bool:
    return parcel.startswith(f"{JOB}:")
