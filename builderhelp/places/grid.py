"""Boxes in degrees, and the grid by which an ordinary index finds those near a place.

A box is filed in one cell: the one that holds its south-west corner, at the finest level whose cells are as
large as the box. So all that meet a place are in the cells under it, or in the next ones west and south.
"""

import math
from collections.abc import Iterable
from typing import Any

from msgspec import Struct

Box = tuple[float, float, float, float]  # west, south, east, north

FINEST_CELL = 2.0**-11  # degrees: 54 m from south to north
GROWTH = 4  # from one level to the next
_AXIS_BITS = 20
_EQUATOR_METERS, _ECCENTRICITY_SQUARED = 6_378_137.0, 0.00669437999014


class Layer(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """What is known of the shapes that one import stored."""

    count: int
    extent: Box
    levels: tuple[int, ...]
    has_areas: bool = False  # as against points alone
    fields: tuple[str, ...] = ()  # the columns that its points came from, whose labels they take
    is_overlay: bool = False


def cell_at(level: Any, column: Any, row: Any) -> Any:
    """Of whole numbers, or of arrays of them."""
    return (level << _AXIS_BITS | column) << _AXIS_BITS | row


def level_of(cell: int) -> int:
    return cell >> 2 * _AXIS_BITS


def cells_meeting(box: Box, levels: Iterable[int]) -> list[tuple[int, int]]:
    """The first and last cell of each run in which a box that meets this one may be filed."""
    west, south, east, north = box[0] + 180, box[1] + 90, box[2] + 180, box[3] + 90
    runs = []
    for level in levels:
        size = FINEST_CELL * GROWTH**level
        lowest, highest = max(int(south / size) - 1, 0), int(north / size)
        for column in range(max(int(west / size) - 1, 0), int(east / size) + 1):
            first = cell_at(level, column, lowest)
            runs.append((first, first + highest - lowest))
    return runs


def common(one: Box, other: Box) -> Box | None:
    box = max(one[0], other[0]), max(one[1], other[1]), min(one[2], other[2]), min(one[3], other[3])
    return box if box[0] <= box[2] and box[1] <= box[3] else None


def meters_a_degree(latitude: float) -> tuple[float, float]:
    """Eastward and northward, on the WGS 84 ellipsoid."""
    angle = math.radians(latitude)
    flattening = 1 - _ECCENTRICITY_SQUARED * math.sin(angle) ** 2
    across = math.radians(_EQUATOR_METERS) / math.sqrt(flattening)
    return across * math.cos(angle), across * (1 - _ECCENTRICITY_SQUARED) / flattening


def box_around(longitude: float, latitude: float, meters: float) -> Box:
    """It holds every place within that distance."""
    down = 1.001 * meters / meters_a_degree(latitude)[1]
    across = min(1.001 * meters / meters_a_degree(min(abs(latitude) + down, 90))[0], 360)
    return longitude - across, latitude - down, longitude + across, latitude + down
