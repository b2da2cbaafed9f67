"""A source follows a parcel that is renamed out of its jurisdiction, without covering the new one."""

from collections import defaultdict
from collections.abc import Collection, Mapping

from msgspec.structs import replace

from builderhelp.api.ids import JOB
from builderhelp.engine.catalog.source import Source

FiledIds = Mapping[str, tuple[str, ...]]


def renamed_from(places: Collection[str], filed_ids: FiledIds) -> dict[str, set[str]]:
    """The parcels that once had an id in one of `places`, by their present jurisdiction."""
    found = defaultdict(set)
    for parcel, ids in filed_ids.items():
        if any(one.partition(":")[0] in places for one in ids):
            found[parcel.partition(":")[0]].add(parcel)
    return found


def narrowed(source: Source, home: str | None, filed_ids: FiledIds) -> Source:
    """Outside `home`, and but for jobs, the source serves only the parcels that it followed there."""
    places = source.jurisdictions or frozenset()
    whole = places & {home, JOB}
    if places == whole:
        return source
    followed = renamed_from(whole, filed_ids)
    return replace(source, in_part={place: frozenset(followed.get(place, ())) for place in places - whole})
