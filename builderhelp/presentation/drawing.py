"""The lot's map: its outline and overlays as SVG paths, with a key and a scale."""

import math
from collections.abc import Sequence
from itertools import count

from msgspec import Struct

from builderhelp.api import LotMap, Row
from builderhelp.api.places import Rings
from builderhelp.presentation.chapters import Chapter

_WIDTH, _HEIGHT, _MARGIN, _FOOT = 260, 150, 4, 22  # of the drawing; its scale stands below it
_TONES = 5  # as home.css has them
_MOST_KEYS = 8
_FOOT_METERS, _ACRE_METERS = 0.3048, 4046.8564224


class Key(Struct, frozen=True):
    name: str
    detail: str
    is_bare: bool  # named, and left in the lot's own color
    tone: int
    path: str


class Drawing(Struct, frozen=True, kw_only=True):
    width: int = _WIDTH
    height: int
    outline: str
    keys: Sequence[Key]
    more: int
    area: str
    bar: float
    bar_length: str


def drawing_of(lot: LotMap, chapters: Sequence[Chapter]) -> Drawing:
    scale = min((_WIDTH - 2 * _MARGIN) / max(lot.width, 0.01), _HEIGHT / max(lot.height, 0.01))
    left = (_WIDTH - lot.width * scale) / 2

    def path(rings: Rings) -> str:
        points = ([f"{left + x * scale:.1f} {_MARGIN + y * scale:.1f}" for x, y in ring] for ring in rings)
        return "".join(f"M{'L'.join(ring)}Z" for ring in points)

    by_name, tones = {chapter.name: chapter for chapter in chapters}, count(1)
    pieces: list[tuple[Chapter, Row, Rings]] = [
        (by_name[piece.section], piece.row, piece.rings) for piece in lot.pieces if piece.section in by_name
    ]
    keys = []
    # The smallest first: it is the strip of flood zone, not the dry rest, that a reader looks for.
    for chapter, row, rings in sorted(pieces, key=lambda one: ("marginal" in one[1], one[1]["share"])):
        # Hatching the whole lot would hide the other pieces, and hatching "no hazard" would alarm.
        truths = [row[name] for name in chapter.display.lead if isinstance(row.get(name), bool)]
        is_bare = not any(truths) if truths else row["share"] == 1
        tone = 0 if is_bare else next(tones)
        keys.append(Key(*_in_words(chapter, row), is_bare, tone * (tone <= _TONES), path(rings)))
    feet = _round_length(_WIDTH / 3 / scale / _FOOT_METERS)
    return Drawing(
        height=round(lot.height * scale) + _MARGIN + _FOOT,
        outline=path(lot.outline),
        keys=keys[:_MOST_KEYS],
        more=len(keys[_MOST_KEYS:]),
        area=_area(lot.place.area_square_meters or 0),
        bar=round(feet * _FOOT_METERS * scale, 1),
        bar_length=f"{feet:,g} ft ({feet * _FOOT_METERS:,.0f} m)",
    )


def _in_words(chapter: Chapter, row: Row) -> tuple[str, str]:
    leading = [pair for pair in chapter.leading(row) if pair[0].name not in ("share", "marginal")]
    names = [cell.text for column, cell in leading if not isinstance(row[column.name], bool)]
    truths = [column.heading for column, _ in leading if row[column.name] is True]
    share = "The whole lot" if row["share"] == 1 else f"{_percent(row['share'])} of the lot"
    return ": ".join([chapter.title, *names[:1]]), " · ".join([share, *truths])


def _percent(share: float) -> str:
    return "Under 1%" if share < 0.01 else "Over 99%" if share > 0.99 else f"{share:.0%}"


def _round_length(most: float) -> float:
    power = 10.0 ** math.floor(math.log10(most))
    return max(step * power for step in (1, 2, 5) if step * power <= most * 1.001)


def _area(meters: float) -> str:
    acres = meters / _ACRE_METERS
    return f"about {acres:,.2f} acres" if acres >= 0.1 else f"about {meters / _FOOT_METERS**2:,.0f} sq ft"
