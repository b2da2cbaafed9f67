"""sources/NAME.toml: the one definition of a source, whether its rows are imported or live."""

import math
import re
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Annotated, Any, TypeVar

from msgspec import Meta, Struct, field

from builderhelp.access.roles import checked_scope
from builderhelp.api import Display, Kind, SiteError
from builderhelp.api.ids import JOB, JURISDICTION, field_name
from builderhelp.api.offers import OPEN, Ownership
from builderhelp.api.settings import seconds
from builderhelp.values.conventions import Conventions
from builderhelp.values.toml_file import TomlFile

T = TypeVar("T")
SOURCE_NAME = re.compile(r"[a-z][a-z0-9_]{0,49}")

PUBLIC_MAP_SCOPE = "property:read"  # of a government's overlay that is given none
IMPORT_DRIVER = "import"
_IMPORT_KEYS = {"revision", "template", "imports", "warn_of_losses"}
_LIVE_KEYS = {"full_ids", "ask_as", "timeout", "serve_stale_for", "concurrency", "allow_http"}


class Recipe(Conventions, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How one jurisdiction's file was read."""

    parcel: list[str] = []
    id_rules: list[str] = []
    parcel_separator: str | None = None
    job: str | None = None
    address: list[str] = []
    via: str | None = None
    jurisdiction_column: str | None = None
    holders: bool = False  # a row that names no customer is its home's
    map: list[str] = []  # FIELD=COL
    only: list[str] = []  # COL=VALUE,VALUE
    except_: list[str] = field(default=[], name="except")
    sheet: str | None = None
    member: str | None = None
    separator: str | None = None
    headings: list[str] = []
    no_header: bool = False
    overlay: bool = False
    crs: str | None = None
    latitude: str | None = None
    longitude: str | None = None
    no_outlines: bool = False
    newest_by: str | None = None

    @property
    def mapped(self) -> dict[str, str]:
        """Each field's column, which is empty for a field that has none."""
        return {
            field_name(name): column.strip() for name, _, column in (one.partition("=") for one in self.map)
        }


class SourceDefinition(Conventions, frozen=True, kw_only=True):
    """Columns may be named as the source spells them, or in snake_case."""

    driver: str
    fields: list[str] = []
    scope: str | None = None  # NAME:read unless given
    section: str | None = None  # NAME unless given
    title: str | None = None
    description: str = ""
    jurisdiction: str | None = None
    parcel: str | list[str] | None = None
    customer: str | None = None
    overlay: bool = False  # its rows are polygons, and bear no id
    rows: Ownership | None = None
    customers: list[str] | None = None  # switches it on for these alone
    id_rules: list[str] = []
    labels: dict[str, str] = {}
    screened: list[str] = []  # the columns in which a cell that tells an amount counts as a cost
    public_record: bool = False
    types: dict[str, Kind] = {}
    descriptions: dict[str, str] = {}
    fresh_for: str | None = None
    stale_after: str | None = None
    sums: list[str] = []
    sums_by: str | None = None
    in_force_until: str | None = None
    term: tuple[str, str] | None = None
    search: list[str] | None = None
    newest_by: str | None = None
    display: Display = Display()

    template: str | None = None
    revision: int = 0  # counts the imports that changed the file, and so ties it to the rows it describes
    imports: dict[str, Recipe] = {}  # by jurisdiction; what one says outranks the keys above

    warn_of_losses: bool = True

    full_ids: bool = False
    ask_as: list[str] | None = None
    timeout: str | None = None
    serve_stale_for: str = "0s"
    concurrency: Annotated[int, Meta(ge=1, le=256)] = 8
    allow_http: bool = False

    @property
    def parcel_columns(self) -> list[str]:
        return [self.parcel] if isinstance(self.parcel, str) else self.parcel or []


def own_keys(driver: object) -> tuple[str, ...]:
    """Those that the core reads, of a source with this driver. The rest are the driver's."""
    others = _LIVE_KEYS if driver == IMPORT_DRIVER else _IMPORT_KEYS
    return tuple(key for key in SourceDefinition.__struct_fields__ if key not in others)


def by_field(table: Mapping[str, T]) -> dict[str, T]:
    return {field_name(column): value for column, value in table.items()}


class SourceFile(Struct, frozen=True):
    name: str
    file: TomlFile
    definition: SourceDefinition
    driver_keys: Mapping[str, Any]  # the rest, for the driver to read

    @property
    def scope(self) -> str:
        return self.definition.scope or f"{self.name}:read"

    @property
    def is_import(self) -> bool:
        return self.definition.driver == IMPORT_DRIVER

    @property
    def hiding_labels(self) -> dict[str, str]:
        """By column, less those that only say that a column is open."""
        return {column: label for column, label in self.definition.labels.items() if label != OPEN}

    def seconds(self, key: str, otherwise: float = math.inf) -> float:
        text = getattr(self.definition, key)
        with self.file.blame(key):
            return otherwise if text is None else seconds(text)

    @property
    def section(self) -> str:
        return self.definition.section or self.name


def checked_source_name(name: str) -> str:
    if not SOURCE_NAME.fullmatch(name):
        raise SiteError(f'"{name}" cannot name a source. Use up to 50 lower-case letters, digits and "_".')
    return name


def source_path(name: str) -> str:
    return f"sources/{name}.toml"


def read_source_file(file: TomlFile) -> SourceFile:
    shared = own_keys(file.data.get("driver"))
    definition = file.convert(
        {key: value for key, value in file.data.items() if key in shared}, SourceDefinition
    )
    driver_keys = {key: value for key, value in file.data.items() if key not in shared}
    if definition.driver == IMPORT_DRIVER:
        file.convert(driver_keys, Struct, other_keys=shared)  # which names the first of them as unknown
    source = SourceFile(PurePosixPath(file.path).stem, file, definition, driver_keys)
    for name in (source.name, source.section):
        if not SOURCE_NAME.fullmatch(name):
            raise file.error(
                f'"{name}" cannot name a source. Use lower-case letters, digits and "_".', "section"
            )
    if definition.jurisdiction is not None and not JURISDICTION.fullmatch(definition.jurisdiction):
        raise file.error('A jurisdiction is lower-case letters, digits, "_" and "-".', "jurisdiction")
    with file.blame("scope"):
        checked_scope(source.scope)
    return source


def parse_source(name: str, text: str) -> SourceFile:
    return read_source_file(TomlFile(source_path(name), text))


def job_sheets(definitions: Mapping[str, SourceDefinition]) -> set[str]:
    """Of these sources, those that say which parcel each job is on."""
    with_jobs = {
        name: definition
        for name, definition in definitions.items()
        if any(recipe.job and recipe.parcel for recipe in definition.imports.values())
    }
    plain = {name for name, one in with_jobs.items() if JOB in (one.template, one.section or name)}
    return plain or set(with_jobs)


def hangs_off(name: str, definitions: Mapping[str, SourceDefinition]) -> set[str]:
    """The sources by which this one's rows are placed, and which so come before it."""
    recipes, sheets = definitions[name].imports.values(), job_sheets(definitions)
    parents = {recipe.via.partition(".")[0] for recipe in recipes if recipe.via}
    if name not in sheets and any(recipe.job or recipe.address for recipe in recipes):
        parents |= sheets
    if any(recipe.address for recipe in recipes):
        parents |= {other for other, one in definitions.items() if (one.section or other) == "property"}
    return parents & definitions.keys() - {name}
