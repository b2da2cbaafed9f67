"""The JSON that open-data portals give for download, which lists its columns apart from its rows."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from typing import Any

from builderhelp.api import SiteError

Listing = tuple[list[str], list[list[object]]]  # headings, and rows

_CKANS_OWN = ("_id", "_full_text")
_CKAN_WHOLE = "Download the whole table, from /datastore/dump/RESOURCE_ID on the same site."
_SOCRATAS_OWN = ("machine_address", "needs_recoding")
_ADDRESS_PARTS = ("address", "city", "state", "zip")


def portal_table(document: object) -> Listing | None:
    match document:
        case {"meta": {"view": {"columns": list(columns)}}, "data": list(rows)} if _all_have(columns, "name"):
            return _socrata(columns, rows)
        case {"success": False, "error": error}:
            said = error.get("message") or error.get("__type") if isinstance(error, dict) else error
            raise SiteError(
                f"it holds a portal's error, not records: {str(said)[:200]!r}. Download it again."
            )
        case {"success": True, "result": {"records": _} as result}:
            return _ckan(result)
        case {"fields": list(fields), "records": records, **rest} if _all_have(fields, "id"):
            return _ckan({**rest, "fields": fields, "records": records})
        case {"success": True, "result": {"resources": list()}}:
            raise SiteError(f"it describes a CKAN dataset, and holds none of its records. {_CKAN_WHOLE}")
    return None


def _all_have(columns: object, key: str) -> bool:
    return isinstance(columns, list) and all(
        isinstance(one, dict) and isinstance(one.get(key), str) for one in columns
    )


def _cells(row: object, width: int, number: int) -> list[object]:
    if not isinstance(row, list) or len(row) != width:
        raise SiteError(
            f"record {number} does not have a cell for each of {width} columns. Download it again."
        )
    return row


def _ckan(result: Mapping[Any, Any]) -> Listing:
    records, fields = result["records"], result.get("fields")
    if not isinstance(records, list) or not fields or not _all_have(fields, "id"):
        raise SiteError(f"it is a CKAN reply without a list of records and their fields. {_CKAN_WHOLE}")
    _refuse_part(result, len(records))
    names = [field["id"] for field in fields]
    kept = [place for place, name in enumerate(names) if name not in _CKANS_OWN]
    rows = (
        list(map(record.get, names)) if isinstance(record, dict) else _cells(record, len(names), number)
        for number, record in enumerate(records, 1)
    )
    return [names[place] for place in kept], [[row[place] for place in kept] for row in rows]


def _refuse_part(result: Mapping[str, Any], held: int) -> None:
    total, limit = result.get("total"), result.get("limit", 100 if "_links" in result else None)
    if isinstance(total, int) and not result.get("total_was_estimated"):
        is_part, whole = held < total, f" of {total:,}"
    else:
        is_part, whole = isinstance(limit, int) and held >= limit, ""
    if is_part or result.get("offset") or result.get("records_truncated"):
        raise SiteError(f"it is only one page of a CKAN table: {held:,}{whole} records. {_CKAN_WHOLE}")


def _socrata(columns: Sequence[Mapping[str, Any]], rows: Sequence[object]) -> Listing:
    kept = [
        (place, column)
        for place, column in enumerate(columns)
        if column.get("dataTypeName") != "meta_data" and not str(column.get("fieldName")).startswith(":")
    ]
    whole = (_cells(row, len(columns), number) for number, row in enumerate(rows, 1))
    return (
        [heading for _, column in kept for heading, _ in _parts(column, None)],
        [[cell for place, column in kept for _, cell in _parts(column, row[place])] for row in whole],
    )


def _parts(column: Mapping[str, Any], cell: object) -> Iterator[tuple[str, object]]:
    """A location, a link or a phone number is a list, whose parts the column names."""
    name, parts = column["name"], column.get("subColumnTypes")
    if not parts or not isinstance(parts, list):
        if column.get("dataTypeName") == "date" and isinstance(cell, int):
            with suppress(ValueError, OverflowError, OSError):
                cell = datetime.fromtimestamp(cell, UTC)
        yield name, cell
        return
    values = cell if isinstance(cell, list) else [cell]
    for part, value in zip(parts, [*values, *[None] * len(parts)], strict=False):
        if part == "human_address":
            address = _address(value)
            yield from ((f"{name} {each}", address.get(each)) for each in _ADDRESS_PARTS)
        elif part not in _SOCRATAS_OWN:
            yield name if part in ("url", "phone_number") else f"{name} {part}", value


def _address(written: object) -> Mapping[str, object]:
    with suppress(TypeError, ValueError, RecursionError):
        if isinstance(parts := json.loads(str(written)), dict):
            return parts
    return {"address": written}
