"""Shapes as files and back ends give them, in well-known binary (WKB). No library is needed to make them."""

import struct
from collections.abc import Sequence
from typing import Any

from msgspec import Struct

from builderhelp.api import SiteError

MAX_VERTICES = 1_000_000  # of one shape
VERTEX_BYTES = 16
_POINT, _POLYGON, _MULTIPOINT, _MULTIPOLYGON = 1, 3, 4, 6
_LINES = (2, 8)  # straight, and of arcs
_DEEPEST = 50
_HEAD = struct.Struct("<BII")
_COUNT = struct.Struct("<I")

# One geometry; or rings, each as a polygon, that go clockwise around an area and the other way around a hole.
RawShape = bytes | list[bytes]


class RawShapes(Struct, frozen=True):
    each: Sequence[RawShape | None]  # for each row
    crs: str | None = None  # as its file states it: AUTHORITY:CODE, or WKT


class TooManyVertices(SiteError):
    def __init__(self) -> None:
        super().__init__(f"a shape has over {MAX_VERTICES:,} vertices. Simplify or split it; QGIS does that.")


def packed(positions: Sequence[Sequence[Any]]) -> bytes:
    """Less any heights. Raises `TypeError`, `LookupError` or `ValueError` for what are no positions."""
    if len(positions) > MAX_VERTICES:
        raise TooManyVertices
    return struct.pack(f"<{2 * len(positions)}d", *[float(one[axis]) for one in positions for axis in (0, 1)])


def points(vertices: bytes) -> bytes:
    each = [
        struct.pack("<BI", 1, _POINT) + vertices[start : start + VERTEX_BYTES]
        for start in range(0, len(vertices), VERTEX_BYTES)
    ]
    return each[0] if len(each) == 1 else _HEAD.pack(1, _MULTIPOINT, len(each)) + b"".join(each)


def polygon(rings: Sequence[bytes]) -> bytes:
    """The first ring is the outside. One of fewer than three vertices encloses nothing."""
    kept = [ring for ring in rings if len(ring) >= 3 * VERTEX_BYTES]
    if not kept or kept[0] is not rings[0]:
        kept = []
    counted = (_COUNT.pack(len(ring) // VERTEX_BYTES) + ring for ring in kept)
    return _HEAD.pack(1, _POLYGON, len(kept)) + b"".join(counted)


def polygons(each: Sequence[bytes]) -> bytes:
    return each[0] if len(each) == 1 else _HEAD.pack(1, _MULTIPOLYGON, len(each)) + b"".join(each)


def wound(rings: Sequence[bytes]) -> RawShape:
    """As a Shapefile and ArcGIS give them."""
    return polygon(rings) if len(rings) == 1 else [polygon([ring]) for ring in rings]


def is_shallow(shape: bytes) -> bool:
    """Whether a file's own WKB is safe to parse: GEOS overruns its stack on deeply nested collections."""
    try:
        return len(shape) < _HEAD.size * _DEEPEST or _end_of(shape, 0, _DEEPEST) <= len(shape)
    except (struct.error, LookupError, ValueError):
        return False


def _end_of(shape: bytes, start: int, depth: int) -> int:
    order = "><"[shape[start]]
    code, count = struct.unpack_from(f"{order}II", shape, start + 1)
    extra, kind = divmod(code, 1000)  # for heights and measures
    size, at = (16, 24, 24, 32)[extra], start + _HEAD.size
    if not depth:
        raise ValueError
    if kind == _POINT:
        return at - _COUNT.size + int(size)
    if kind in _LINES:
        return int(at + count * size)
    for _ in range(count):
        if kind == _POLYGON:
            at += _COUNT.size + size * struct.unpack_from(f"{order}I", shape, at)[0]
        else:
            at = _end_of(shape, at, depth - 1)
    return at


def from_json(geometry: Any) -> RawShape | None:
    """GeoJSON's or ArcGIS's. None for a line, and for what is no geometry."""
    try:
        if "rings" in geometry:
            return wound(list(map(packed, geometry["rings"])))
        if "x" in geometry:
            return points(packed([(geometry["x"], geometry["y"])]))
        kind = geometry["type"]
        if kind in ("Point", "MultiPoint"):
            return points(packed([geometry["coordinates"]] if kind == "Point" else geometry["coordinates"]))
        areas = [
            rings
            for one in (geometry["geometries"] if kind == "GeometryCollection" else [geometry])
            if one["type"] in ("Polygon", "MultiPolygon")
            for rings in ([one["coordinates"]] if one["type"] == "Polygon" else one["coordinates"])
        ]
        return polygons([polygon(list(map(packed, rings))) for rings in areas]) if areas else None
    except (TypeError, LookupError, ValueError, OverflowError):
        return None
