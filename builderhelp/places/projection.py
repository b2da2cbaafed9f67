"""From a file's own coordinates to WGS 84 degrees."""

import re
from functools import lru_cache
from typing import Any

import numpy as np
import pyproj

from builderhelp.api import SiteError
from builderhelp.places.grid import Box

_CODE = re.compile(r"(?:(EPSG|ESRI):)?(\d{1,8})", re.IGNORECASE)
_BY_NAME = {"WGS84": "4326", "NAD83": "4269"}


@lru_cache(maxsize=16)
def _transformer(crs: str) -> pyproj.Transformer:
    """A code or WKT alone: PROJ's own syntax can name files to read."""
    code = _CODE.fullmatch(_BY_NAME.get(crs.upper().replace(" ", ""), crs.strip()))
    # ArcGIS writes EPSG's codes and its own alike, as bare numbers.
    for authority in (code[1] or "EPSG", "ESRI") if code else ("",):
        try:
            own = pyproj.CRS.from_authority(authority.upper(), code[2]) if code else pyproj.CRS.from_wkt(crs)
            if own.is_projected or own.is_geographic:
                return pyproj.Transformer.from_crs(own, "OGC:CRS84", always_xy=True)
        except pyproj.exceptions.ProjError:
            pass
    raise SiteError(f'"{crs[:60]}" is no known projection. Name one by its code, as in --crs EPSG:2284.')


def in_degrees(vertices: Any, crs: str) -> Any:
    """An array of eastings and northings, as longitudes and latitudes. Infinite where there are none."""
    if len(vertices) == 1:  # pyproj would take an array of one for a number
        return np.array([_transformer(crs).transform(*vertices[0])])
    return np.column_stack(_transformer(crs).transform(vertices[:, 0], vertices[:, 1]))


def box_in_degrees(box: Box, crs: str) -> Box | None:
    """None if that cannot be told."""
    try:
        west, south, east, north = _transformer(crs).transform_bounds(*box)
    except (SiteError, pyproj.exceptions.ProjError):
        return None
    return (west, south, east, north) if west < east and south < north else None
