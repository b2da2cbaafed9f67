"""sources/NAME.toml: the keys that every driver shares, and the rules that follow from them."""

import re
from collections.abc import Collection, Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from msgspec import Struct

from builderhelp.access.calls import Audience
from builderhelp.access.fields import Field, FieldKind
from builderhelp.access.rows import Owner, owner_of_rows
from builderhelp.api.errors import SiteError, suggest
from builderhelp.api.ids import JURISDICTION, IdRules, field_name
from builderhelp.api.offers import OPEN, Ownership
from builderhelp.api.settings import seconds
from builderhelp.engine.catalog.source import Feed, Source, Stored
from builderhelp.site.policies import check_label, checked_scope
from builderhelp.values.toml_file import TomlFile

SOURCE_NAME = re.compile(r"[a-z][a-z0-9_]{0,49}")

_NAMES_A_PLACE = re.compile(
    r"((site|situs|property|parcel|full|job)_?)?(address|addr|location)_?\d?"
    r"|(street|st|house)_?(name|number|num|no)?|unit|lot(_?(number|no))?|subdivision|community|job(_?(name|number|no))?"
)


class SourceDefinition(Struct, frozen=True, kw_only=True):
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
    rows: Ownership | None = None
    customers: list[str] | None = None  # switches it on for these alone
    id_rules: list[str] = []
    labels: dict[str, str] = {}
    types: dict[str, FieldKind] = {}
    descriptions: dict[str, str] = {}
    fresh_for: str | None = None
    stale_after: str | None = None
    sums: list[str] = []
    in_force_until: str | None = None
    term: tuple[str, str] | None = None
    search: list[str] | None = None


class SourceFile(Struct, frozen=True):
    name: str
    file: TomlFile
    definition: SourceDefinition
    driver_keys: Mapping[str, Any]  # the rest, for the driver to read

    @property
    def scope(self) -> str:
        return self.definition.scope or f"{self.name}:read"

    @property
    def hiding_labels(self) -> dict[str, str]:
        """By column, less those that only say that a column is open."""
        return {column: label for column, label in self.definition.labels.items() if label != OPEN}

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
    shared = SourceDefinition.__struct_fields__
    definition = file.convert(
        {key: value for key, value in file.data.items() if key in shared}, SourceDefinition
    )
    driver_keys = {key: value for key, value in file.data.items() if key not in shared}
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


def describe_source(
    source: SourceFile,
    origin: Stored | Feed,
    known_labels: Collection[str],
    *,
    jurisdictions: Iterable[str] | None,
    keyed_on_customer: bool = False,
    kinds: Mapping[str, FieldKind] | None = None,
    id_rules: Iterable[str] | None = None,
    owner: Owner | None = None,
) -> Source:
    """`kinds` are the fields that the origin is known to hold, served or not."""
    file, definition, kinds = source.file, source.definition, kinds or {}
    names = list(dict.fromkeys(map(field_name, definition.fields)))
    customer_field = definition.customer and field_name(definition.customer)

    def columns(key: str, given: Collection[str]) -> list[str]:
        # A misspelt column under [labels] would leave the real one open to all.
        known = {*names, *kinds}
        for column in given:
            if field_name(column) not in known:
                raise file.error(
                    f'{key} names "{column}", which is not a field. {suggest(field_name(column), known)}',
                    key,
                    column,
                )
        return [field_name(column) for column in given]

    def by_field(key: str, table: Mapping[str, Any]) -> dict[str, Any]:
        return dict(zip(columns(key, table), table.values(), strict=True))

    def duration(key: str, text: str | None) -> float | None:
        with file.blame(key):
            return None if text is None else seconds(text)

    for column, label in definition.labels.items():
        with file.blame("labels", column):
            check_label(label, known_labels)
    if owner is None and definition.rows in ("customer", "inherited") and customer_field is None:
        raise file.error(
            f'rows = "{definition.rows}" needs customer = "COLUMN", to say whose each row is.', "rows"
        )
    if definition.term and field_name(definition.in_force_until or "") not in names:
        raise file.error('term needs in_force_until = "COLUMN", one of fields, for the end date.', "term")
    with file.blame("id_rules"):
        rules = IdRules(definition.id_rules if id_rules is None else id_rules)

    labels = by_field("labels", definition.labels)
    types = {**kinds, **by_field("types", definition.types)}
    descriptions = by_field("descriptions", definition.descriptions)
    owner = owner or owner_of_rows(definition.rows, source.scope, customer_field is not None)
    only_for = None if definition.customers is None else frozenset(definition.customers)
    until = columns("in_force_until", [definition.in_force_until] if definition.in_force_until else [])
    return Source(
        name=source.name,
        title=definition.title or source.name,
        audience=Audience(source.scope, only_for, staff_only=owner == "staff"),
        owner=owner,
        fields=tuple(
            Field(
                name,
                "text" if name == customer_field else types.get(name, "unknown"),
                labels.get(name),
                descriptions.get(name, ""),
            )
            for name in names
        ),
        origin=origin,
        keyed_on="customer" if keyed_on_customer else "parcel",
        customer_field=customer_field,
        jurisdictions=None if jurisdictions is None or keyed_on_customer else frozenset(jurisdictions),
        id_rules=rules if rules.rules else None,
        fresh_for=duration("fresh_for", definition.fresh_for),
        stale_after=duration("stale_after", definition.stale_after),
        sums=tuple(columns("sums", definition.sums)),
        in_force_until=until[0] if until else None,
        term=tuple(columns("term", definition.term or ())),
        search=_searched(names) if definition.search is None else tuple(columns("search", definition.search)),
    )


def _searched(names: Iterable[str]) -> tuple[str, ...]:
    """The fields that, by their names, say where a parcel is or what it is called."""
    return tuple(name for name in names if _NAMES_A_PLACE.fullmatch(name))
