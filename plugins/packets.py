"""The owner packet, the customer packet, and finding parcels."""

import asyncio
from typing import Annotated

import msgspec

from builderhelp import (
    RESULT_BYTES,
    Context,
    Customer,
    Packet,
    Parcel,
    ParcelMatches,
    Resource,
    Section,
    Tool,
    describe,
    hookimpl,
    label,
    resource,
    tool,
)

MAX_PACKETS = 20  # on one page
_FULL_PACKETS = 3  # however many parcels there are, each may take this share of a page
_WRAPPING_BYTES = 1000  # the ids, notes and cursor around the sections

SectionNames = Annotated[
    list[Annotated[str, msgspec.Meta(max_length=100)]],
    msgspec.Meta(max_length=100, description="Only these sections; get_NAME serves the section NAME"),
]
Cursor = Annotated[str, msgspec.Meta(max_length=1500, description="next_cursor of the last page")]


class CustomerPacket(msgspec.Struct, omit_defaults=True, kw_only=True):
    customer_id: str
    name: Annotated[str | None, label("personal")] = None
    sections: Annotated[dict[str, Section] | None, describe("Records that are on no one parcel")] = None
    parcels: list[Packet]
    total: Annotated[int, describe("Parcels on all pages")]
    next_cursor: str | None = None


@tool(scope=None, read_only=True, former_owners=True)
async def get_owner_packet(parcel: Parcel, sections: SectionNames | None = None) -> Packet:
    """Everything that you may know of one parcel, by section. Start here for any question about a home.

    A "truncated" section continues at its own tool with next_cursor. "unavailable" means that the source is
    down, and "not_covered" that none serves this place: neither means that there are no records.
    """
    return await parcel.packet(sections)


@tool(scope=None, read_only=True)
async def get_customer_packet(
    context: Context, customer: Customer, sections: SectionNames | None = None, cursor: Cursor | None = None
) -> CustomerPacket:
    """One customer, with an owner packet for each parcel that they hold or held. find_parcels gives the id.

    With next_cursor, more parcels follow; naming sections fits more on a page.
    """
    purpose = f"customer packet {customer.id}"
    after = context.position(purpose, cursor, str) if cursor else ""
    held = await customer.parcel_ids()
    waiting = [parcel_id for parcel_id in held if parcel_id > after]
    own = {} if cursor else await customer.sections(sections, RESULT_BYTES // (len(waiting[:2]) + 1))
    rest = [name for name in sections or () if name not in own] or sections
    packets = await _page_of_packets(context, waiting, rest, RESULT_BYTES - _WRAPPING_BYTES - _size(own))
    return CustomerPacket(
        customer_id=customer.id,
        name=customer.name or None,
        sections=own or None,
        parcels=packets,
        total=len(held),
        next_cursor=context.cursor(purpose, waiting[len(packets) - 1])
        if len(packets) < len(waiting)
        else None,
    )


async def _page_of_packets(
    context: Context, parcel_ids: list[str], sections: list[str] | None, room: int
) -> list[Packet]:
    async def read(some: list[str], size: int) -> list[Packet]:
        parcels = [await context.parcel(parcel_id) for parcel_id in some]
        return await asyncio.gather(*(parcel.packet(sections, size) for parcel in parcels))

    if len(parcel_ids) <= _FULL_PACKETS and _size(whole := await read(parcel_ids, room)) <= room:
        return whole
    share = room // min(len(parcel_ids), _FULL_PACKETS) - _WRAPPING_BYTES // 2
    # The first says about how many will fit, and those are then read at once.
    page = await read(parcel_ids[:1], share)
    page += await read(parcel_ids[1 : min(MAX_PACKETS, room // _size(page))], share)
    while len(page) > 1 and _size(page) > room:
        page.pop()
    return page


def _size(value: object) -> int:
    return len(msgspec.json.encode(value))


@tool(scope=None, read_only=True, unconfined=True)
async def find_parcels(
    context: Context,
    query: Annotated[
        str,
        msgspec.Meta(max_length=200),
        describe('Only an address, lot, id or customer name, such as "12 Elm Road", "lot 14" or "Garcia"'),
    ]
    | None = None,
    cursor: Cursor | None = None,
) -> ParcelMatches:
    """Finds the parcel_id and customer_id that other tools take. With no query, lists every home you can see.

    It forgives a typo in a word, never in a number. An old parcel number gives the lots that it became.
    other_customer_ids held the parcel before, or will.
    """
    return await context.find_parcels(query, cursor)


@resource(
    "builderhelp://parcels/{parcel_id}/packet", scope=None, mime_type="application/json", former_owners=True
)
async def owner_packet(parcel: Parcel) -> Packet:
    """Everything that you may know of one parcel, by section."""
    return await parcel.packet()


@hookimpl
def builderhelp_tools() -> list[Tool]:
    return [get_owner_packet, get_customer_packet, find_parcels]


@hookimpl
def builderhelp_resources() -> list[Resource]:
    return [owner_packet]
