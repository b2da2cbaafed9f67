"""Where each row's shape comes from: its file's geometry, or its columns of latitude and longitude."""

from collections.abc import Sequence

from msgspec.structs import replace

from builderhelp.api import SiteError
from builderhelp.importer.formats.table import Batch, Table
from builderhelp.importer.outlines import StagedOutlines
from builderhelp.importer.plan import BY_CUSTOMER, ImportPlan
from builderhelp.importer.report import Ledger, Reason
from builderhelp.places import wkb
from builderhelp.places.wkb import RawShapes
from builderhelp.values.columns import TableColumn, fold, require_columns
from builderhelp.values.coordinates import LATITUDE, LONGITUDE


class Positions:
    def __init__(self, plan: ImportPlan, table: Table, outlines: StagedOutlines, ledger: Ledger) -> None:
        self._recipe, self._table, self._outlines, self._ledger = plan.recipe, table, outlines, ledger
        self._is_wanted = plan.jurisdiction != BY_CUSTOMER and not plan.recipe.no_outlines
        self._columns = _columns(plan, table.columns) if self._is_wanted else []
        outlines.is_overlay = plan.is_overlay

    def keep(self, batch: Batch) -> list[bool] | None:
        """Stages the shapes of these records. Says which of them count, or None if all do."""
        recipe, outlines, shapes = self._recipe, self._outlines, batch.shapes
        if not self._is_wanted:
            return None
        if outlines.is_overlay and shapes is None:
            raise SiteError("--overlay needs polygons: give GeoJSON, a Shapefile or a GeoPackage.")
        if self._columns and (recipe.latitude or shapes is None) and not outlines.is_overlay:
            latitudes, longitudes = (batch.columns[self._table.columns.index(one)] for one in self._columns)
            is_guess = not (recipe.latitude or recipe.crs)
            shapes = RawShapes([_point(*pair, is_guess) for pair in zip(longitudes, latitudes, strict=True)])
            outlines.fields = tuple(one.field for one in self._columns)
        if shapes is None:
            return None
        shaped = outlines.add(batch.lines, replace(shapes, crs=recipe.crs or shapes.crs), self._table.where)
        if not outlines.is_overlay:
            return None
        for line in (line for line in batch.lines if line not in shaped):
            self._ledger.set_aside(line, Reason.NO_POLYGON)
        return [line in shaped for line in batch.lines]


def _columns(plan: ImportPlan, columns: Sequence[TableColumn]) -> list[TableColumn]:
    """The latitude's and the longitude's, if it has both."""
    recipe = plan.recipe
    if recipe.latitude or recipe.longitude:
        if not (recipe.latitude and recipe.longitude):
            raise SiteError("--latitude and --longitude go together. Give both.")
        named = (("--latitude", recipe.latitude), ("--longitude", recipe.longitude))
        return [require_columns(name, columns, option)[0] for option, name in named]
    found = [[one for one in columns if axis.fullmatch(fold(one.heading))] for axis in (LATITUDE, LONGITUDE)]
    return [own[0] for own in found] if all(len(own) == 1 for own in found) else []


def _point(longitude: str, latitude: str, is_guess: bool) -> bytes | None:
    """A geocoder that fails writes 0. Columns that were only guessed at never stop an import."""
    try:
        x, y = _coordinate(longitude), _coordinate(latitude)
    except ValueError:
        return None
    is_usable = abs(x) <= 180 and abs(y) <= 90 if is_guess else abs(x) + abs(y) < float("inf")
    return wkb.points(wkb.packed([(x, y)])) if is_usable and (x or y) else None


def _coordinate(cell: str) -> float:
    """As in `-79.35`, `-79,35` and `79.35° W`."""
    text = cell.upper().replace("\N{MINUS SIGN}", "-")
    number = float((text.replace(",", "") if "." in text else text.replace(",", ".")).strip("NSEW° "))
    return -abs(number) if "S" in text or "W" in text else number
