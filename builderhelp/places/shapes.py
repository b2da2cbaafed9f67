"""Outlines in degrees: making them fit to store, and measuring them on the ground."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
import shapely
from msgspec import Struct

from builderhelp.api import SiteError
from builderhelp.places import grid
from builderhelp.places.grid import Box, meters_a_degree
from builderhelp.places.wkb import MAX_VERTICES, RawShapes, TooManyVertices

PIECE_VERTICES = 256
SLIVER_METERS = 1.0
LEAST_SQUARE_METERS = 0.01  # less is what rounding leaves where two polygons only touch
_MOST_TANGLED = 300  # times its own width that a line may run; its crossings grow as the square of that
_LONGEST_EDGE = 500  # meters or feet
_DRAWN_DETAIL = 400  # a drawing is true to this part of its longer side
_POINTS, _AREAS = (0, 4), (3, 6)  # shapely's numbers for the types

Shape = Any  # a shapely geometry


class Cleaned(Struct, frozen=True):
    shapes: Any  # an array, with None for a row that has no point or polygon
    repaired: Any  # whether each was


def cleaned(raw: RawShapes, where: Callable[[int], str]) -> Cleaned:
    """Valid, flat and in degrees. `where` names a row by its place among these."""
    shapes = _parsed([None if isinstance(one, list) else one for one in raw.each])
    for index, one in enumerate(raw.each):
        if isinstance(one, list):
            shapes[index] = _assembled(one)
    if (shapely.get_num_coordinates(shapes) > MAX_VERTICES).any():
        raise TooManyVertices
    for index in np.flatnonzero(
        shapely.get_type_id(shapes) == shapely.GeometryType.GEOMETRYCOLLECTION
    ).tolist():
        shapes[index] = _areas_of(shapes[index])
    shapes[~np.isin(shapely.get_type_id(shapes), _POINTS + _AREAS) | shapely.is_empty(shapes)] = None
    shapes[(shapely.bounds(shapes) == 0).all(axis=1)] = None  # where a geocoder failed
    _divide_long_edges(shapes)
    shapes = shapely.transform(shapes, lambda vertices: _in_degrees(vertices, raw.crs))
    repaired = ~shapely.is_valid(shapes) & ~shapely.is_missing(shapes)
    for index in np.flatnonzero(repaired).tolist():
        west, south, east, north = shapes[index].bounds
        if shapes[index].length > _MOST_TANGLED * np.hypot(east - west, north - south):
            raise SiteError(f"the polygon of {where(index)} is too tangled to repair. Draw it again.")
    shapes[repaired] = shapely.make_valid(shapes[repaired], method="structure", keep_collapsed=False)
    shapes[shapely.is_empty(shapes)] = None
    return Cleaned(shapes, repaired)


def _parsed(each: Sequence[bytes | None]) -> Any:
    try:
        with np.errstate(invalid="ignore"):  # a vertex that is no number is refused by its value
            return shapely.from_wkb(np.array(each, object), on_invalid="fix")
    except NotImplementedError:
        raise SiteError(
            "it has curved shapes. Export it as GeoJSON or a Shapefile, which have none."
        ) from None


def _assembled(rings: Sequence[bytes]) -> Shape:
    """Each hole goes to the smallest area around it. One in no area was only wound the wrong way."""
    each = _parsed(rings)
    each = each[~(shapely.is_missing(each) | shapely.is_empty(each))]
    borders, sizes = shapely.get_exterior_ring(each), shapely.area(each)
    is_hole, holes = shapely.is_ccw(borders), dict[int, list[Shape]]()
    inner = np.flatnonzero(is_hole)
    around = shapely.STRtree(each).query(shapely.point_on_surface(each[inner]), "intersects")
    area_of: dict[int, int] = {}
    for hole, area in sorted(zip(inner[around[0]], around[1], strict=True), key=lambda pair: -sizes[pair[1]]):
        if sizes[area] > sizes[hole] and not is_hole[area]:
            area_of[hole] = area
    for hole, area in area_of.items():
        holes.setdefault(area, []).append(borders[hole])
    areas = [shapely.Polygon(borders[at], holes.get(at)) for at in range(len(each)) if at not in area_of]
    return areas[0] if len(areas) == 1 else shapely.MultiPolygon(areas)


def _divide_long_edges(shapes: Any) -> None:
    """An edge that is straight on a projected map is not so in degrees: one of 10 km strays by 1.5 m."""
    lengths = shapely.length(shapes)
    is_long = np.isfinite(lengths) & (lengths > 4 * _LONGEST_EDGE)
    is_long[is_long] = shapely.is_valid(shapes[is_long])  # GEOS would mend the others, and lose parts
    shapes[is_long] = shapely.segmentize(shapes[is_long], np.maximum(lengths[is_long] / 1000, _LONGEST_EDGE))


def _in_degrees(vertices: Any, crs: str | None) -> Any:
    degrees = vertices
    if crs and len(vertices):
        from builderhelp.places.projection import in_degrees  # a server seldom needs pyproj

        degrees = in_degrees(vertices, crs)
    if not (fits := (np.abs(degrees) <= (180, 90)).all(axis=1)).all():
        x, y = vertices[np.argmin(fits)]
        cause = "do not fit its projection" if crs else "cannot be degrees, and it states no projection"
        raise SiteError(
            f"its coordinates, such as {x:.10g}, {y:.10g}, {cause}. Name the right one, as in "
            "--crs EPSG:2284, or take the rows alone with --no-outlines."
        )
    return degrees


def _areas_of(shape: Shape) -> Shape:
    """Less the lines and points where a cut only touched it."""
    if shapely.get_type_id(shape) in _AREAS:
        return shape
    parts = shapely.get_parts(shapely.get_parts(shape))
    return shapely.MultiPolygon(list(parts[shapely.get_type_id(parts) == shapely.GeometryType.POLYGON]))


def are_areas(shapes: Any) -> Any:
    return np.isin(shapely.get_type_id(shapes), _AREAS)


def pieces_of(shape: Shape) -> Iterator[Shape]:
    """An overlay's polygon, halved until each piece is quick to intersect."""
    waiting = [shape]
    while waiting:
        piece = waiting.pop()
        if piece.is_empty:
            continue
        west, south, east, north = piece.bounds
        is_wide = east - west > north - south
        if shapely.get_num_coordinates(piece) <= PIECE_VERTICES or max(east - west, north - south) < 1e-7:
            yield piece
        elif is_wide:
            middle = (west + east) / 2
            waiting += [
                clipped(piece, (west, south, middle, north)),
                clipped(piece, (middle, south, east, north)),
            ]
        else:
            middle = (south + north) / 2
            waiting += [
                clipped(piece, (west, south, east, middle)),
                clipped(piece, (west, middle, east, north)),
            ]


def clipped(shape: Shape, box: Box) -> Shape:
    return _areas_of(shapely.intersection(shape, shapely.box(*box)))


def filed(shapes: Any) -> list[list[Any]]:
    """As columns: each shape's cell, the four sides of its box, and its WKB."""
    west, south, east, north = sides = shapely.bounds(shapes).T
    longest = np.maximum(np.maximum(east - west, north - south) / grid.FINEST_CELL, 1)
    level = np.ceil(np.log2(longest) / np.log2(grid.GROWTH)).astype(np.int64)
    size = grid.FINEST_CELL * float(grid.GROWTH) ** level
    cell = grid.cell_at(level, ((west + 180) / size).astype(np.int64), ((south + 90) / size).astype(np.int64))
    return [cell.tolist(), *sides.tolist(), shapely.to_wkb(shapes).tolist()]


def shape_of(stored: Sequence[bytes]) -> Shape:
    """The areas together; or of points alone, those."""
    if len(stored) == 1:
        return shapely.from_wkb(stored[0])
    each = shapely.from_wkb(list(dict.fromkeys(stored)))
    return shapely.union_all(each[are_areas(each)] if are_areas(each).any() else each)


def distances(stored: Sequence[bytes], longitude: float, latitude: float) -> list[float]:
    """Meters from the point to the nearest part of each shape, and 0 within it."""
    across, down = meters_a_degree(latitude)
    narrowing = meters_a_degree(min(latitude + 0.5, 90))[0] - across  # half of that over a degree

    def from_the_point(vertices: Any) -> Any:
        offset = vertices - (longitude, latitude)
        return np.column_stack((offset[:, 0] * (across + narrowing * offset[:, 1]), offset[:, 1] * down))

    found: list[float] = shapely.distance(
        shapely.transform(shapely.from_wkb(stored), from_the_point), shapely.Point(0, 0)
    ).tolist()
    return found


def holds(stored: bytes, longitude: float, latitude: float) -> bool:
    return bool(shapely.intersects_xy(shapely.from_wkb(stored), longitude, latitude))


def position_of(shape: Shape) -> tuple[float, float]:
    """A longitude and a latitude on it, which the centroid of a bent lot is not."""
    ((longitude, latitude),) = shapely.get_coordinates(shapely.point_on_surface(shape)).tolist()
    return longitude, latitude


def overlap(parcel: Shape, pieces: Sequence[bytes]) -> Shape:
    """The part of the parcel under any of the pieces, which is the parcel itself where that is all of it."""
    each = shapely.from_wkb(pieces)
    if shapely.covers(each, parcel).any():
        return parcel
    parts = shapely.intersection(each, parcel)
    return _areas_of(parts[0] if len(parts) == 1 else shapely.union_all(parts))


def joint_area(shapes: Sequence[Shape]) -> float:
    return float(shapely.union_all(shapes).area)


def _in_meters(shape: Shape, origin: tuple[float, float], scale: tuple[float, float]) -> Shape:
    return shapely.transform(shape, lambda vertices: (vertices - origin) * scale)


def is_sliver(part: Shape, latitude: float) -> bool:
    flat = _in_meters(part, part.bounds[:2], meters_a_degree(latitude))
    if flat.area > flat.length * SLIVER_METERS:  # far too fat to need the slow test
        return False
    return bool(flat.buffer(-SLIVER_METERS / 2).is_empty)


def drawn(shape: Shape, frame: Box) -> list[list[tuple[float, float]]]:
    """Simplified rings, in meters east and south of the frame's north-west corner."""
    west, south, east, north = frame
    across, down = meters_a_degree((south + north) / 2)
    detail = max((east - west) * across, (north - south) * down) / _DRAWN_DETAIL
    flat = _in_meters(shape, (west, north), (across, -down)).simplify(detail)
    return [
        [(round(x, 2) + 0.0, round(y, 2) + 0.0) for x, y in ring.coords[:-1]]
        for ring in shapely.get_rings(shapely.get_parts(flat))
    ]


def stored(shape: Shape) -> bytes:
    return bytes(shapely.to_wkb(shape))
