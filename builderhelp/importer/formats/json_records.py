"""JSON: a list of records, one record a line, GeoJSON and ArcGIS features, or a portal's download."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from typing import Any, BinaryIO, TypeVar

import msgspec
from msgspec.structs import replace

from builderhelp.api import SiteError
from builderhelp.importer.formats.portals import portal_table
from builderhelp.importer.formats.table import BATCH_ROWS, MAX_COLUMNS, Grid, GridRows
from builderhelp.places.wkb import RawShapes, from_json
from builderhelp.values.converter import spell

MAX_JSON_BYTES = 256 << 20
_MAX_DEPTH = 4  # of objects inside a record, which become columns such as `address_city`

Record = Mapping[str, object]
Held = TypeVar("Held")


def read_json(file: BinaryIO, has_shapes: bool) -> Grid:
    data = file.read(MAX_JSON_BYTES + 1)
    if len(data) > MAX_JSON_BYTES:
        raise SiteError(
            f"it is over {MAX_JSON_BYTES >> 20} MB of JSON. Export it as CSV, which has no limit."
        )
    try:
        text = data.decode(json.detect_encoding(data))
        documents = list(_documents(text))
    except (ValueError, ArithmeticError, RecursionError) as error:
        raise SiteError(f"it is not valid JSON ({error}). Export it again.") from None
    if listed := next(filter(None, map(portal_table, documents[:1])), None):
        if len(documents) > 1:
            raise SiteError("it holds several downloads, one after another. Save each in its own file.")
        names, rows = listed
        return _grid(names, rows, lambda row: row)
    found: list[Any] = _records(documents[0]) if len(documents) == 1 else documents
    records = [_attributes(record, number) for number, record in enumerate(found, 1)]
    geometries = [
        one.get("geometry") if own is not one else None for one, own in zip(found, records, strict=True)
    ]
    if not (has_shapes and any(geometries)):
        return record_grid(records)
    grid = record_grid(records if any(records) else [{"Type": "Area"}] * len(records))
    return replace(grid, batches=_with_shapes(grid.batches, geometries, _crs(documents[0])))


def _with_shapes(
    batches: Iterator[GridRows], geometries: Sequence[object], crs: str | None
) -> Iterator[GridRows]:
    yield next(batches)  # the header
    for rows in batches:
        yield replace(
            rows, shapes=RawShapes([from_json(geometries[number - 1]) for number in rows.lines], crs)
        )


def _crs(document: Any) -> str | None:
    """As ArcGIS states it, or GeoJSON did before 2016. Since then, GeoJSON is in degrees."""
    stated = (document.get("spatialReference") or document.get("crs")) if isinstance(document, dict) else None
    if not isinstance(stated, dict):
        return None
    stated = {**stated, **_properties(stated)}
    name = str(next(filter(None, map(stated.get, ("latestWkid", "wkid", "wkt", "code", "name", "href"))), ""))
    if code := re.fullmatch(r"(?i)[^\[]*?(EPSG|ESRI)\b[^\[]*?(\d+)", name):  # also as a URN or an address
        return f"{code[1]}:{code[2]}"
    return None if re.search(r"CRS:?8[34]$", name) else name or None


def record_grid(records: Sequence[Record]) -> Grid:
    """Records as a table, under a header of every name that any of them uses."""
    flat = [dict(_flatten(record)) for record in records]
    names = list({name: None for record in flat for name in record})
    return _grid(names, flat, lambda record: map(record.get, names))


def _grid(names: list[str], records: Sequence[Held], cells_of: Callable[[Held], Iterable[object]]) -> Grid:
    if len(names) > MAX_COLUMNS:
        raise SiteError(f"its records have {len(names):,} different names, and the limit is {MAX_COLUMNS:,}.")
    return Grid(batches=_batches(names, records, cells_of), dialect="typed", place="record")


def _documents(text: str) -> Iterator[object]:
    decoder = json.JSONDecoder(parse_float=Decimal, parse_constant=str, strict=False)
    position = 0
    while (position := _skip_space(text, position)) < len(text):
        document, position = decoder.raw_decode(text, position)
        yield document


def _skip_space(text: str, position: int) -> int:
    while position < len(text) and text[position].isspace():
        position += 1
    return position


def _records(document: object) -> list[Any]:
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    if document.get("exceededTransferLimit") or _properties(document).get("exceededTransferLimit"):
        raise SiteError(
            "it is only the first page of a query (exceededTransferLimit). Download the whole layer."
        )
    if isinstance(features := document.get("features"), list):
        return features
    lists = {
        name: value
        for name, value in document.items()
        if isinstance(value, list) and value and all(isinstance(item, dict) for item in value)
    }
    if len(lists) > 1:
        raise SiteError(f"it holds several lists of records ({', '.join(lists)}). Save each in its own file.")
    return next(iter(lists.values()), [document])


def _properties(feature: Record) -> Record:
    properties = feature.get("properties")
    return properties if isinstance(properties, dict) else {}


def _attributes(record: object, number: int) -> Record:
    if not isinstance(record, dict):
        raise SiteError(f"record {number} is not an object. Each record must name its fields.")
    if record.get("type") == "Feature":
        return _properties(record)
    attributes = record.get("attributes")
    if isinstance(attributes, dict) and record.keys() <= {"attributes", "geometry"}:
        return attributes
    return record


def _flatten(record: Record, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, object]]:
    """Nested values get columns of their own, so that each can be typed and labelled."""
    for name, value in record.items():
        if isinstance(value, dict) and depth < _MAX_DEPTH:
            yield from _flatten(value, f"{prefix}{name} ", depth + 1)
        else:
            yield prefix + name, value


def _batches(
    names: list[str], records: Sequence[Held], cells_of: Callable[[Held], Iterable[object]]
) -> Iterator[GridRows]:
    yield GridRows([0], [names])
    for start in range(0, len(records), BATCH_ROWS):
        batch = records[start : start + BATCH_ROWS]
        end = start + len(batch)
        try:
            cells = [list(map(spell, cells_of(record))) for record in batch]
            msgspec.json.encode(cells)  # half of a surrogate pair is valid JSON, but is not text
        except (UnicodeError, RecursionError) as error:
            raise SiteError(f"one of records {start + 1} to {end} is not text: {error}.") from None
        yield GridRows(range(start + 1, end + 1), cells, end / len(records))
