"""The invented county's parcel map and flood map, as GeoJSON. They are drawn in meters, on open prairie."""

import json
from collections.abc import Iterable, Iterator, Sequence
from datetime import date
from pathlib import Path

from builderhelp.demo import county
from builderhelp.demo.homes import HOMES, LIVED_IN, Home
from builderhelp.places.grid import meters_a_degree

Ring = Sequence[tuple[float, float]]
Feature = tuple[Sequence[object], Sequence[Ring]]

_LONGITUDE, _LATITUDE = -98.35, 39.5
_DEPTH, _PITCH, _ACRE = 48, 34, 4046.86
# Where each street's lot 0 would be. Kingfisher Ct backs on Heron Way.
_STREETS = {"Heron": (0, 0), "Kingfisher": (-102, -64), "Teal": (0, 160), "Plover": (-102, -220)}
_OLD_TOWN = (1500, 700)


def _corner(home: Home) -> tuple[float, float]:
    east, north = _STREETS.get(home.address.split()[1], _OLD_TOWN)
    return east + _PITCH * (int(home.lot.rstrip("AB")) + home.lot.endswith("B")), north


def _lot(home: Home) -> Ring:
    """Wider at the back than on the street."""
    (east, north), width = _corner(home), county.acres(home) * _ACRE / _DEPTH
    back = north + _DEPTH
    return (east + 1, north), (east + width - 1, north), (east + width + 1, back), (east - 1, back)


def parcel_map(today: date) -> Iterator[Feature]:
    for home in (home for home in HOMES if home.number):
        yield from (((home.number, *row), [_lot(home)]) for row in county.parcel_roll(home, today))


def flood_map(today: date) -> Iterator[Feature]:
    """A creek's floodplain, which takes in Teal Ln and dips into the back of one lot on Heron Way."""
    east, _ = _corner(LIVED_IN)
    dip = [(east - 12, 62), (east - 2, 41), (east + 9, 32), (east + 19, 37), (east + 30, 58)]
    floodplain = [(100, 110), *dip, (900, 120), (1200, 130), (1200, 260), (850, 240), (100, 170)]
    panel = "0000C-0417", date(today.year - 6, 5, 16)
    yield ("AE", "T", *panel), [floodplain]
    yield ("X", "F", *panel), [[(-500, -500), (2000, -500), (2000, 1000), (-500, 1000)], floodplain[::-1]]


MAPS = {"property": parcel_map, "flood": flood_map}


def write_map(path: Path, headings: Sequence[str], features: Iterable[Feature]) -> None:
    across, down = meters_a_degree(_LATITUDE)

    def in_degrees(ring: Ring) -> Ring:
        return [
            (round(_LONGITUDE + x / across, 8), round(_LATITUDE + y / down, 8)) for x, y in (*ring, ring[0])
        ]

    listed = [
        {
            "type": "Feature",
            "properties": dict(zip(headings, row, strict=True)),
            "geometry": {"type": "Polygon", "coordinates": list(map(in_degrees, rings))},
        }
        for row, rings in features
    ]
    collection = {"type": "FeatureCollection", "name": f"{path.stem}, invented", "features": listed}
    path.write_text(json.dumps(collection, default=str), encoding="utf-8")
