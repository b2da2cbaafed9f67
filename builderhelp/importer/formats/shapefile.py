"""The shapes of a Shapefile, beside the rows of its DBF. A shape's size is known before it is read."""

import os
import struct
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import BinaryIO

from msgspec.structs import replace

from builderhelp.api import SiteError
from builderhelp.importer.formats.table import Beside, Grid, GridRows
from builderhelp.places import wkb
from builderhelp.places.wkb import RawShape, RawShapes

_SHAPES = b"\0\0\x27\x0a"
_SUFFIXES = (".shp", ".shx", ".dbf", ".prj", ".cpg")
_HEADER_BYTES = 100
_LONGEST_PRJ = 100_000
_ENTRY = struct.Struct(">ii")  # a shape's place or number, and its length; both in words of two bytes
_POINT, _POLYGON, _MULTIPOINT = 1, 5, 8  # 10 and 20 more are the same with heights and measures


def companions(path: Path) -> dict[str, Path]:
    """The files of the loose Shapefile that this is one of, by suffix. None without its .dbf."""
    if path.suffix.lower() not in _SUFFIXES:
        return {}
    spelt = ((own, path.with_suffix(one)) for own in _SUFFIXES for one in (own.upper(), own))
    found = {suffix: one for suffix, one in spelt if one.is_file()}
    return found if ".dbf" in found else {}


def with_shapes(grid: Grid, beside: Beside, records: int) -> Grid:
    """`grid` is a DBF's, which numbers its `records` from 1."""
    if (shapes := beside(".shp")) is None:
        return grid
    prj, index = beside(".prj"), beside(".shx")
    crs = prj.read(_LONGEST_PRJ).decode("utf-8-sig", "replace").strip() if prj else ""

    def batches() -> Iterator[GridRows]:
        yield next(grid.batches)  # the header
        try:
            starts = list(_starts(shapes, index))
            if len(starts) != records:
                raise SiteError(
                    f"its .shp file has {len(starts):,} shapes for {records:,} records, so they cannot be "
                    "paired. Export it again."
                )
            for rows in grid.batches:
                each = [_shape(shapes, starts[number - 1]) for number in rows.lines]
                yield replace(rows, shapes=RawShapes(each, crs or None))
        except (struct.error, ValueError, OSError):
            raise SiteError("its .shp file is damaged or cut short. Download it again.") from None

    return replace(grid, batches=batches())


def _starts(shapes: BinaryIO, index: BinaryIO | None) -> Iterator[int]:
    """By the .shx where there is one, since an editor may leave gaps between shapes."""
    if shapes.read(len(_SHAPES)) != _SHAPES:
        raise ValueError
    if index is not None:
        index.seek(_HEADER_BYTES)
        yield from (2 * place for place, _ in _ENTRY.iter_unpack(index.read()))
        return
    start, end = _HEADER_BYTES, shapes.seek(0, os.SEEK_END)
    while start < end:
        yield start
        shapes.seek(start)
        start += _ENTRY.size + 2 * abs(_ENTRY.unpack(shapes.read(_ENTRY.size))[1])


def _shape(shapes: BinaryIO, start: int) -> RawShape | None:
    shapes.seek(start + _ENTRY.size)
    (kind,) = struct.unpack("<i", shapes.read(4))
    if kind > 30 or kind % 10 not in (_POINT, _POLYGON, _MULTIPOINT):
        return None
    if kind % 10 == _POINT:
        return wkb.points(_vertices(shapes, 1))
    if kind % 10 == _MULTIPOINT:
        return wkb.points(_vertices(shapes, *struct.unpack("<32xI", shapes.read(36))))
    rings, count = struct.unpack("<32xII", shapes.read(40))
    if rings > count:
        raise ValueError
    firsts = struct.unpack(f"<{rings}I", shapes.read(4 * min(rings, wkb.MAX_VERTICES)))
    vertices, size = _vertices(shapes, count), wkb.VERTEX_BYTES
    return wkb.wound([vertices[first * size : last * size] for first, last in pairwise((*firsts, count))])


def _vertices(shapes: BinaryIO, count: int) -> bytes:
    if count > wkb.MAX_VERTICES:
        raise wkb.TooManyVertices
    if len(vertices := shapes.read(count * wkb.VERTEX_BYTES)) < count * wkb.VERTEX_BYTES:
        raise ValueError
    return vertices
