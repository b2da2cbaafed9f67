"""The benchmark site's plugin: tools that bring the catalog up to its size, and a lookup written in Python.

A lookup is also a section of every packet, so it is there only for the server that times it.
"""

import os
from typing import Annotated

import msgspec

from builderhelp import Lookup, Parcel, Tool, hookimpl, label, lookup, tool


class Estimate(msgspec.Struct):
    item: str
    stage: str
    due: str
    price: Annotated[float, label("price")]
    cost: Annotated[float, label("cost")]
    note: str


@lookup(scope="selections:read", rows="parcel")
async def get_estimates(parcel: Parcel) -> list[Estimate]:
    """Invented estimates for the parcel."""
    return [
        Estimate("Cabinets", "planned", "2026-03-14", 900.25 + n, 700.75 + n, f"Invented for {parcel.id}")
        for n in range(5)
    ]


class Survey(msgspec.Struct):
    parcel_id: str
    finding: str


async def survey(parcel: Parcel) -> Survey:
    """The finding of an invented survey of the parcel."""
    return Survey(parcel.id, "Invented")


@hookimpl
def builderhelp_tools() -> list[Tool | Lookup]:
    fillers = range(int(os.environ.get("BENCHMARK_FILLER_TOOLS", "0")))
    surveys = [tool(scope="property:read", read_only=True, name=f"survey_{n}")(survey) for n in fillers]
    return [*surveys, get_estimates] if "BENCHMARK_LOOKUP" in os.environ else [*surveys]
