"""Where a parcel is, and a drawing of it."""

from typing import Annotated, Any

from msgspec import Meta, Struct

Rings = list[list[tuple[float, float]]]


class Place(Struct, omit_defaults=True, frozen=True, gc=False):
    """A point on the parcel."""

    latitude: float
    longitude: float
    area_square_meters: Annotated[float | None, Meta(description="Of its outline; not a survey")] = None


class MapPiece(Struct, frozen=True):
    """The part of a lot that one row of an overlay is about."""

    section: str
    row: dict[str, Any]  # as the section gives it, with `share`
    rings: Rings


class LotMap(Struct, frozen=True):
    """Rings are in meters east and south of the top left corner, as in SVG. Fill by the even-odd rule."""

    place: Place
    width: float
    height: float
    outline: Rings
    pieces: list[MapPiece]
