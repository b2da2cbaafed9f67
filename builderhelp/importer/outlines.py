"""The shapes that come with an import's rows. They wait in its staging until each row has its place."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import repeat
from typing import Any

from builderhelp.api import SiteError
from builderhelp.importer.report import OutlineReport
from builderhelp.places.grid import Layer, level_of
from builderhelp.places.wkb import VERTEX_BYTES, RawShapes

MAX_IMPORTED_VERTICES = 200_000_000
_CHUNK_ROWS, _CHUNK_BYTES = 5000, 4 << 20
_PLACED = "FROM placed JOIN shapes USING (line) WHERE jurisdiction = ?"


class StagedOutlines:
    def __init__(self, db: sqlite3.Connection, insert: Callable[..., None]) -> None:
        self._db, self._insert = db, insert
        db.executescript(
            """CREATE TABLE shapes (line, is_area, repaired, cell, west, south, east, north, shape);
            CREATE INDEX by_line ON shapes (line);
            CREATE TABLE placed (line, jurisdiction, key, customer, fields);"""
        )
        self.is_overlay = False
        self.is_expected = False  # whether the file has a place for shapes, filled or not
        self.fields: tuple[str, ...] = ()  # the columns that give points
        self._bytes = 0

    def add(self, lines: Sequence[int], raw: RawShapes, where: Callable[[int], str]) -> set[int]:
        """Gives the lines that have a shape. An overlay takes only areas."""
        self.is_expected = True
        if not any(raw.each):
            return set()
        from builderhelp.places import shapes  # shapely is loaded only for a file that has shapes

        found = shapes.cleaned(raw, lambda index: where(lines[index]))
        is_area = shapes.are_areas(found.shapes).tolist()
        kept = [
            (index, piece)
            for index, shape in enumerate(found.shapes)
            if shape is not None and (is_area[index] or not self.is_overlay)
            for piece in (shapes.pieces_of(shape) if self.is_overlay else (shape,))
        ]
        if not kept:
            return set()
        indexes, pieces = zip(*kept, strict=True)
        *filed, bodies = shapes.filed(pieces)
        self._bytes += sum(map(len, bodies))
        if self._bytes > MAX_IMPORTED_VERTICES * VERTEX_BYTES:
            raise SiteError(f"it has over {MAX_IMPORTED_VERTICES:,} vertices. Import a county at a time.")
        own = [[column[index] for index in indexes] for column in (lines, is_area, found.repaired.tolist())]
        self._insert("shapes", *own, *filed, bodies)
        return set(own[0])

    def place(
        self,
        jurisdiction: str,
        lines: Sequence[int],
        keys: Iterable[str | None],
        customers: Iterable[str],
        fields: Iterable[bytes | None] = repeat(None),
    ) -> None:
        if self.is_expected and jurisdiction:
            rows = zip(lines, repeat(jurisdiction), keys, (one or None for one in customers), fields)
            self._insert("placed", *zip(*rows, strict=True))

    def layer(self, jurisdiction: str) -> Layer | None:
        sides = "min(west), min(south), max(east), max(north)"
        count, has_areas, *extent = self._db.execute(
            f"SELECT count(DISTINCT line), max(is_area), {sides} {_PLACED}", (jurisdiction,)
        ).fetchone()
        if not count:
            return (
                Layer(count=0, extent=(0, 0, 0, 0), levels=(), is_overlay=True) if self.is_overlay else None
            )
        levels = {level_of(cell) for (cell,) in self._db.execute("SELECT cell FROM shapes")}
        return Layer(
            count=count,
            extent=tuple(extent),
            levels=tuple(sorted(levels)),
            has_areas=bool(has_areas),
            fields=self.fields,
            is_overlay=self.is_overlay,
        )

    def chunks(
        self, jurisdiction: str, generation: int, is_erased: Callable[[str], bool] | None
    ) -> Iterator[list[Any]]:
        """As the store's table has them, with neighbours together."""
        chunk, size = [], 0
        for row in self._db.execute(
            f"SELECT ?, cell, west, south, east, north, key, customer, fields, shape {_PLACED} ORDER BY cell",
            (generation, jurisdiction),
        ):
            if is_erased and row[7] and is_erased(row[7]):
                continue
            chunk.append(row)
            size += len(row[-1])
            if len(chunk) == _CHUNK_ROWS or size > _CHUNK_BYTES:
                yield chunk
                chunk, size = [], 0
        if chunk:
            yield chunk

    def report(self) -> OutlineReport | None:
        if not self.is_expected:
            return None
        each_row = "SELECT DISTINCT line, is_area, repaired FROM placed LEFT JOIN shapes USING (line)"
        counts = "total(is_area), total(NOT is_area), total(repaired), total(is_area IS NULL)"
        areas, points, repaired, missing = map(
            int, self._db.execute(f"SELECT {counts} FROM ({each_row})").fetchone()
        )
        return OutlineReport(areas, points, repaired, missing, self.fields, self.is_overlay)
