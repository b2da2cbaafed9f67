"""Adding a live source: its file is proposed from what the service says of itself, and a few of its rows."""

from collections.abc import Mapping, Sequence
from contextlib import aclosing
from functools import partial
from typing import Any

import tomlkit
from msgspec import Struct

from builderhelp.admin.operator import Operator
from builderhelp.api import CannotList, Column, Driver, Kind, Match, Query, Reader, Row, SourceDown
from builderhelp.api.errors import SiteError, require_known
from builderhelp.api.ids import MAX_ID_LENGTH, field_name
from builderhelp.api.offers import OPEN
from builderhelp.importer.report import Visibility
from builderhelp.importer.source_file import try_definition
from builderhelp.site.open_site import OpenSite
from builderhelp.sources.definition import (
    PUBLIC_MAP_SCOPE,
    by_field,
    checked_source_name,
    parse_source,
    source_path,
)
from builderhelp.sources.labelling import Setting, guess_label
from builderhelp.sources.live.backend import guarded
from builderhelp.sources.live.retry import by_deadline
from builderhelp.sources.live.setup import open_reader
from builderhelp.sources.live.shape import IdSpelling, as_headed
from builderhelp.store.records.imports import ImportedSource
from builderhelp.values.classifier import kind_as_stated, kind_of_column
from builderhelp.values.columns import (
    ID_SAMPLE_ROWS,
    TableColumn,
    advice_on,
    fold,
    likely_customer,
    likely_parcel,
    require_columns,
)
from builderhelp.values.conventions import mark_shown, order_shown_by
from builderhelp.values.converter import plain_value, spell
from builderhelp.values.headings import hint_of
from builderhelp.values.survey import JOINT, Survey
from builderhelp.values.toml_file import blaming

SAMPLE_ROWS = 200
_SECONDS = 30
_SHORT_ID = 4  # any column of small numbers would match a site whose ids are this short


_HEADING = "Written by `builderhelp source add`. Only the columns in `fields` are served. Edit it freely."

FileKeys = dict[str, Any]


class Proposal(Struct, frozen=True):
    text: str
    visibility: Visibility | None


async def add_source(
    operator: Operator,
    name: str,
    address: str,
    given: FileKeys,
    *,
    driver_name: str | None = None,
    example: str | None = None,
    dry_run: bool = False,
) -> Proposal:
    """`given` are keys of its file, which stand. `example` is an id that has rows."""
    path = source_path(checked_source_name(name))
    if (operator.folder.folder / path).exists():
        raise SiteError(f"{path} exists. Edit it, or choose another name with --as.")
    if not given.keys() & {"jurisdiction", "customer", "full_ids", "overlay"}:
        raise SiteError(
            "Say whose parcel ids it holds with --jurisdiction, or key it on --customer COL alone."
        )
    if given.get("overlay") and given.get("public_record"):
        given = {"scope": PUBLIC_MAP_SCOPE, **given}
    site = await operator.site()
    driver, keys = _choose_driver(site, address, driver_name)
    text = await _propose(site, name, driver, keys | given, example)
    tried = try_definition(site, ImportedSource(name, text, ()), site.loader.assembly.state.imported)
    if not dry_run:
        operator.folder.write(path, text)
        await operator.record("add source", name)
    return Proposal(text, tried.visibility)


def _choose_driver(site: OpenSite, address: str, name: str | None) -> tuple[Driver, FileKeys]:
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


async def _propose(site: OpenSite, name: str, driver: Driver, given: FileKeys, example: str | None) -> str:
    """The file's text. What is `given` stands; the rest is proposed."""
    keys = {"driver": driver.name, **({"public_record": True} if driver.is_public_record else {}), **given}
    columns, rows = await _look(site, name, driver, keys, example)
    if "fields" in driver.defaults:
        return _text(keys)
    if not columns:
        raise SiteError("The source names no columns and gave no rows. Try another id with --example.")
    stated = {as_headed(column): column for column in columns}
    zone = site.snapshot.timezone
    values = {one: [plain_value(row.get(one.heading), zone) for row in rows] for one in stated}
    cells = {one: [spell(value).replace(JOINT, "") for value in own] for one, own in values.items()}
    with blaming("The source"):
        ids = await _propose_ids(
            site, keys, {one: cells[one] for one in stated if stated[one].proposed}, list(stated)
        )
        if "fields" in keys:
            served = [require_columns(name.strip(), list(stated), "--field")[0] for name in keys["fields"]]
        else:
            first = {one.field: one for one in reversed(stated) if one.field}.values()
            served = [one for one in stated if stated[one].proposed and one not in ids and one in first]
    keys["fields"] = [column.heading for column in served]
    surveys = {one: _survey(one, cells[one]) for one in served if one not in ids}
    with blaming("The source"):
        kinds = {one: _kind(one, stated[one].kind, survey) for one, survey in surveys.items()}
    if order := order_shown_by(cell for one in kinds if kinds[one] == "date" for cell in cells[one]):
        keys.setdefault("dates", order)
    typed_as_text = [one for one in kinds if all(isinstance(value, str | None) for value in values[one])]
    marks = {mark_shown(surveys[one], "unknown") for one in typed_as_text if kinds[one] == "number"}
    if marks - {None} == {"comma"}:
        keys.setdefault("decimal", "comma")
    setting = Setting(
        scope=keys.get("scope", ""),
        public_record=keys.get("public_record", False),
        names_customer="customer" in keys,
    )
    labelled = by_field(keys.get("labels", {}))
    guesses = {
        one: guess_label(one, kind, surveys[one], setting, "fields" in given)
        for one, kind in kinds.items()
        if one.field not in labelled
    }
    if screened := [one.heading for one, guess in guesses.items() if guess.screened]:
        keys.setdefault("screened", screened)
    tables: dict[str, Mapping[str, str]] = {
        "types": {one.heading: kind for one, kind in kinds.items() if kind != "unknown"},
        "labels": {one.heading: guesses[one].label if one in guesses else OPEN for one in served},
        "descriptions": {
            one.heading: one.title for one in served if one.title and fold(one.title) != fold(one.heading)
        },
    }
    for key, table in tables.items():
        own = keys.pop(key, {})
        if (
            merged := {name: value for name, value in table.items() if field_name(name) not in by_field(own)}
            | own
        ):
            keys[key] = merged
    return _text(keys)


def _survey(column: TableColumn, cells: list[str]) -> Survey:
    survey = Survey(hint_of(column.heading, column.field))
    survey.add(range(len(cells)), JOINT.join(cells))
    return survey


def _kind(column: TableColumn, stated: Kind, survey: Survey) -> Kind:
    kind = kind_as_stated(column, stated)
    return kind_of_column(column, survey) if kind == "unknown" else kind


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
        source = parse_source(name, _text(keys))
        reader, web = open_reader(
            source, driver, site.site.folder, IdSpelling(columns=("id",)), site.services.records
        )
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


async def _propose_ids(
    site: OpenSite, keys: FileKeys, cells: Mapping[TableColumn, list[str]], columns: Sequence[TableColumn]
) -> list[TableColumn]:
    """Puts the id columns in `keys`, as the source spells them."""
    if keys.get("overlay"):
        return []
    if "parcel" not in keys and ("jurisdiction" in keys or keys.get("full_ids")):
        prefix = f"{keys['jurisdiction']}:" if "jurisdiction" in keys else ""
        sample = {cell for own in cells.values() for cell in own[:ID_SAMPLE_ROWS]}
        known = {
            cell
            for cell in sample
            if _SHORT_ID < len(cell) < MAX_ID_LENGTH and await site.has_parcel(prefix + cell)
        }
        parcel = likely_parcel(list(cells), list(cells.values()), lambda ids: len(known.intersection(ids)))
        if parcel is None:
            raise SiteError(f"no column looks like a parcel id. {advice_on('--parcel', None, columns)}")
        keys["parcel"] = [parcel.heading]
    # Left out, every customer's rows would show to each owner of the parcel.
    if "customer" not in keys and "rows" not in keys and (customer := likely_customer(columns)):
        keys["customer"] = [customer.heading]
    ids = []
    for key in ("parcel", "customer"):
        if keys.get(key):
            names = keys[key].split(",") if isinstance(keys[key], str) else keys[key]
            found = [require_columns(name.strip(), columns, f"--{key}")[0] for name in names]
            keys[key] = [one.heading for one in found] if len(found) > 1 else found[0].heading
            ids += found
    return ids


def _text(keys: Mapping[str, Any]) -> str:
    document = tomlkit.document()
    document.add(tomlkit.comment(_HEADING))
    for key in sorted(keys, key=lambda key: (isinstance(keys[key], dict), key in ("fields", "screened"))):
        document[key] = tomlkit.item(keys[key]).multiline(True) if key == "fields" else keys[key]
    return tomlkit.dumps(document)
