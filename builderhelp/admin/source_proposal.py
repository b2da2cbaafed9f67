"""`source add`: reads what a service says of itself, and a few of its rows, and proposes a source's file."""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import aclosing
from datetime import UTC
from functools import partial
from typing import Any

import tomlkit

from builderhelp.api.driver_http import CannotList, SourceDown
from builderhelp.api.drivers import Column, Driver, Kind, Match, Query, Reader
from builderhelp.api.errors import SiteError, require_known, suggest
from builderhelp.api.ids import field_name
from builderhelp.api.results import Row
from builderhelp.importer.formats.grid import fold
from builderhelp.importer.key_columns import likely_parcel_heading
from builderhelp.importer.source_file import parse
from builderhelp.site.open_site import OpenSite
from builderhelp.sources.live.backend import guarded
from builderhelp.sources.live.cells import Conventions, cell_reader, kind_of
from builderhelp.sources.live.retry import by_deadline
from builderhelp.sources.live.setup import open_reader
from builderhelp.sources.live.shape import IdSpelling, column_named, id_text
from builderhelp.values.classifier import order_shown_by
from builderhelp.values.dates import moment_of

SAMPLE_ROWS = 200
_SECONDS = 30
_HEADING = "Written by `builderhelp source add`. Only the columns in `fields` are served. Edit it freely."
_PERSONAL = re.compile(
    r"owner|applicant|buyer|seller|grant(or|ee)|taxpayer|contact|phone|mobile|mail|ssn|(customer|first|last)_?name"
)
_NAMES_A_CUSTOMER = re.compile(r"(customer|client|buyer|homeowner)_?(id|no|number|code|ref)?")

FileKeys = dict[str, Any]


def choose_driver(site: OpenSite, address: str, name: str | None) -> tuple[Driver, FileKeys]:
    drivers = {driver.name: driver for plugin in site.loader.assembly.plugins for driver in plugin.drivers}
    if name is not None:
        require_known("driver", name, drivers)
        return drivers[name], dict(drivers[name].recognize(address) or {"url": address})
    # An address with a place for the id may well look like a portal's too.
    for driver in sorted(drivers.values(), key=lambda one: (one.name == "http") != ("{id}" in address)):
        if (keys := driver.recognize(address)) is not None:
            return driver, dict(keys)
    raise SiteError(
        "No driver knows that address. Give an ArcGIS layer, a Socrata dataset, a CKAN resource, a database, "
        "a folder, or a URL with {id} in it; or name the driver with --driver."
    )


async def propose(site: OpenSite, name: str, driver: Driver, given: FileKeys, example: str | None) -> str:
    """The file's text. What is `given` stands; the rest is proposed."""
    keys = {"driver": driver.name, **given}
    columns, rows = await _look(site, name, driver, keys, example)
    if "fields" in driver.defaults:
        return _text(keys)
    if not columns:
        raise SiteError("The source names no columns and gave no rows. Try another id with --example.")
    for key in ("parcel", "customer"):
        if keys.get(key):
            names = keys[key].split(",") if isinstance(keys[key], str) else keys[key]
            found = [_named(one, columns, key).name for one in names]
            keys[key] = found if len(found) > 1 else found[0]
    if "parcel" not in keys and ("jurisdiction" in keys or keys.get("full_ids")):
        keys["parcel"] = await _parcel_column(site, keys.get("jurisdiction"), columns, rows)
    # Left out, every customer's rows would show to each owner of the parcel.
    customers = (column.name for column in columns if _NAMES_A_CUSTOMER.fullmatch(field_name(column.name)))
    if "customer" not in keys and "rows" not in keys and (customer := next(customers, None)):
        keys["customer"] = customer

    ids = [keys.get("parcel"), keys.get("customer")]
    if "fields" in keys:
        served = [_named(one, columns, "field") for one in keys["fields"]]
    else:
        distinct = {field_name(one.name): one for one in reversed(columns) if field_name(one.name)}
        served = [one for one in columns if one.proposed and one.name not in ids and one in distinct.values()]
    keys["fields"] = [column.name for column in served]
    kinds = {column.name: _kind(column, rows) for column in served}
    dates = [row.get(name) for name, kind in kinds.items() if kind == "date" for row in rows]
    if order := order_shown_by(dates):
        keys.setdefault("dates", order)
    types = {name: kind for name, kind in kinds.items() if kind in ("number", "date", "boolean")}
    labels = {column.name: "personal" for column in served if _PERSONAL.search(field_name(column.name))}
    titles = {one.name: one.title for one in served if one.title and fold(one.title) != fold(one.name)}
    for key, table in (("types", types), ("labels", labels), ("descriptions", titles)):
        if merged := table | keys.pop(key, {}):
            keys[key] = merged
    return _text(keys)


async def _look(
    site: OpenSite, name: str, driver: Driver, keys: FileKeys, example: str | None
) -> tuple[list[Column], list[Row]]:
    """Columns and sample rows. Adds to `keys` what the source says of itself."""
    any_rows = Query(page_size=SAMPLE_ROWS, is_sample=True)
    query = Query(matches=[Match(Column("id"), example)], is_sample=True) if example else any_rows

    async def look(reader: Reader) -> tuple[list[Column], list[Row]] | None:
        description = await reader.describe()
        if description.title:
            keys.setdefault("title", description.title)
        if more := {key: value for key, value in (await reader.suggest(query)).items() if key not in keys}:
            keys.update(more)
            return None
        sample = query if description.columns is None else any_rows
        async with aclosing(reader.rows(sample)) as pages:
            rows: list[Row] = (await anext(pages, []))[:SAMPLE_ROWS]
        seen = map(Column, dict.fromkeys(column for row in rows for column in row))
        return list(description.columns or seen), rows

    while True:
        source = parse(name, _text(keys))
        reader, web = open_reader(source, driver, site.site.folder, IdSpelling(columns=("id",)))
        try:
            with guarded(web):
                if found := await by_deadline(_SECONDS, partial(look, reader)):
                    return found
        except CannotList:
            raise SiteError("The source answers for one id at a time. Give one with --example ID.") from None
        except SourceDown as fault:
            raise SiteError(f"The source could not be read. {fault.detail}") from None
        finally:
            await reader.close()
            await web.close()


def _named(name: str, columns: Sequence[Column], option: str) -> Column:
    if found := column_named(name.strip(), columns):
        return found
    advice = suggest(name, [column.name for column in columns])
    raise SiteError(f'--{option}: the source has no column "{name}". {advice}')


async def _parcel_column(
    site: OpenSite, jurisdiction: str | None, columns: Sequence[Column], rows: Sequence[Row]
) -> str:
    """The column with the most ids that the site knows, or else the one named most like a parcel id."""
    headings = {column.title: column.name for column in columns} | {one.name: one.name for one in columns}
    heading = likely_parcel_heading(list(headings))
    named = [headings[heading]] if heading else []
    known: Counter[str] = Counter()
    for name in dict.fromkeys([*named, *(column.name for column in columns if column.proposed)]):
        for local_id in {id_text(row.get(name)) for row in rows[:50]}:
            # Any column of small numbers would match a site whose ids are short.
            if name in named or len(local_id) > 4:
                parcel = f"{jurisdiction}:{local_id}" if jurisdiction else local_id
                known[name] += await site.has_parcel(parcel)
    if likeliest := [name for name, _ in (+known).most_common(1)] or named:
        return likeliest[0]
    listed = ", ".join(column.name for column in columns[:60])
    raise SiteError(f"No column looks like a parcel id. Give --parcel one of: {listed}.")


def _kind(column: Column, rows: Sequence[Row]) -> Kind:
    field = field_name(column.name)
    if (kind := kind_of(field, column)) != "unknown":
        return kind
    read = cell_reader(field, column, None, Conventions(), UTC)
    values = [value for row in rows if (value := read(row.get(column.name))) is not None]
    if not values:
        return "unknown"
    if all(isinstance(value, bool) for value in values):
        return "boolean"
    if not any(isinstance(value, str | bool | list | dict) for value in values):
        return "number"
    dates = sum(isinstance(value, str) and moment_of(value, expected=False) is not None for value in values)
    return "date" if 2 * dates > len(values) else "unknown"


def _text(keys: Mapping[str, Any]) -> str:
    document = tomlkit.document()
    document.add(tomlkit.comment(_HEADING))
    for key in sorted(keys, key=lambda key: (isinstance(keys[key], dict), key == "fields")):
        document[key] = tomlkit.item(keys[key]).multiline(True) if key == "fields" else keys[key]
    return tomlkit.dumps(document)
