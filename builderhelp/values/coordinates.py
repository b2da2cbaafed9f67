"""The headings of columns that say where a parcel is on the ground."""

import re
from collections.abc import Collection

from builderhelp.values.columns import fold

_OF_THE_PARCEL = "(?:parcel|property|site|situs|lot|home|job|centroid|center|gis|gps|location|point)?"
LATITUDE = re.compile(rf"{_OF_THE_PARCEL}(?:latitude|lat)(?:dd|deg|degrees)?")
LONGITUDE = re.compile(rf"{_OF_THE_PARCEL}(?:longitude|long?|lng)(?:dd|deg|degrees)?")

_OF_A_POINT = rf"(?:{_OF_THE_PARCEL}|inside|intpt|geo|coord(?:inate)?)"
_AXIS = r"(?:dd|deg|degrees|coord(?:inate)?)?\d*"
_NORTHWARD = re.compile(rf"{_OF_A_POINT}(?:latitude|lat|northing|y){_AXIS}")
_EASTWARD = re.compile(rf"{_OF_A_POINT}(?:longitude|long?|lng|easting|x){_AXIS}")
_BOTH = re.compile(
    rf"{_OF_A_POINT}(?:lat(?:itude)?(?:longitude|long?|lng)|coord(?:inate)?s|(?:the)?geom(?:etry)?|wkt|gps)"
)


def coordinate_fields(names: Collection[str]) -> set[str]:
    """Those that may give a position away, in any projection. `Long` or `X` alone does not."""
    north, east, both = (
        {name for name in names if pattern.fullmatch(fold(name))}
        for pattern in (_NORTHWARD, _EASTWARD, _BOTH)
    )
    return both | north | east if north and east else both
