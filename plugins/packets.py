"""The owner packet, the customer packet, and finding parcels."""

from typing import Annotated

import msgspec

from builderhelp import (
    Context,
    Packet,
    Parcel,
    ParcelMatches,
    Resource,
    Tool,
    describe,
    hookimpl,
    resource,
    tool,
)

SectionNames = Annotated[
    list[Annotated[str, msgspec.Meta(max_length=100)]],
    msgspec.Meta(max_length=100, description="Only these sections; get_NAME serves the section NAME"),
]


@tool(scope=None, read_only=True, former_owners=True)
async def get_owner_packet(parcel: Parcel, sections: SectionNames | None = None) -> Packet:
    """Everything that you may know of one parcel, by section. Start here for any question about a home.

    A "truncated" section continues at its own tool with next_cursor. "unavailable" means that the source is
    down, and "not_covered" that none serves this place: neither means that there are no records.
    """
    return await parcel.packet(sections)


@tool(scope=None, read_only=True, unconfined=True)
async def find_parcels(
    context: Context,
    query: Annotated[str, msgspec.Meta(max_length=200), describe("An address, lot, id or customer name")]
    | None = None,
    cursor: Annotated[str, msgspec.Meta(max_length=1000)] | None = None,
) -> ParcelMatches:
    """Finds parcel and customer ids. Without a query, lists every home that you can see."""
    return await context.find_parcels(query, cursor)


@resource(
    "builderhelp://parcels/{parcel_id}/packet", scope=None, mime_type="application/json", former_owners=True
)
async def owner_packet(parcel: Parcel) -> Packet:
    """Everything that you may know of one parcel, by section."""
    return await parcel.packet()


@hookimpl
def builderhelp_tools() -> list[Tool]:
    return [get_owner_packet, find_parcels]


@hookimpl
def builderhelp_resources() -> list[Resource]:
    return [owner_packet]
