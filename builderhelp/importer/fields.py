"""Which columns of a file are served, under which names, labels and types."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from builderhelp.access.fields import COST, Field, FieldKind, label_of
from builderhelp.api.errors import SiteError
from builderhelp.api.ids import field_name
from builderhelp.api.offers import OPEN
from builderhelp.importer.formats.grid import Column, columns_named, fold
from builderhelp.importer.key_columns import named
from builderhelp.importer.plan import Plan
from builderhelp.sources.stored import import_keys
from builderhelp.values.classifier import Reading

T = TypeVar("T")


def as_known(columns: Sequence[Column], plan: Plan) -> tuple[Column, ...]:
    """`SALEAMOUNT` is the field that `SaleAmount` was, and so keeps its name and label."""
    stored = (name for generation in plan.found.generations.values() for name in generation.kinds)
    unclaimed = {*stored, *map(field_name, plan.definition.fields)} - {column.field for column in columns}
    known = {fold(name): name for name in sorted(unclaimed)}
    return tuple(Column(column.heading, known.pop(fold(column.field), column.field)) for column in columns)


def _by_field(given: Mapping[str, T], columns: Sequence[Column], option: str) -> dict[str, T]:
    return {column.field: value for name, value in given.items() for column in named(name, columns, option)}


def _remembered(table: Mapping[str, T]) -> dict[str, T]:
    return {field_name(name): value for name, value in table.items()}


def declared_kinds(plan: Plan, columns: Sequence[Column], keys: Collection[int]) -> dict[str, FieldKind]:
    ids: dict[str, FieldKind] = {columns[key].field: "text" for key in keys}
    return _remembered(plan.definition.types) | _by_field(plan.options.types, columns, "--type") | ids


def served_fields(plan: Plan, columns: Sequence[Column]) -> list[str]:
    """A new source serves every column, unless some are named. After that, a column must be named."""
    options, listed = plan.options, plan.definition.fields
    if not listed and not options.fields and not plan.found.generations:
        return [column.field for column in columns]
    chosen = [column.field for name in options.fields for column in named(name, columns, "--field")]
    # A label names a new column, but does not bring back one that was taken off the list.
    stored = {name for generation in plan.found.generations.values() for name in generation.kinds}
    labelled = [name for name in _by_field(options.labels, columns, "--label") if name not in stored]
    have = set(map(field_name, listed))
    return [*listed, *(name for name in dict.fromkeys(chosen + labelled) if name not in have)]


def definition_changes(
    plan: Plan, columns: Sequence[Column], jurisdictions: Collection[str]
) -> dict[str, Any]:
    options, definition = plan.options, plan.definition
    given = {key: getattr(options, key) for key in ("scope", "section", "rows", "stale_after")}
    changes = {key: value for key, value in given.items() if value is not None}
    if plan.found.governing is None:
        changes.setdefault("scope", f"{options.name}:read")
    if plan.customer and (options.customer or not definition.customer):
        customer = (
            named(options.customer, columns, "--customer")[0].field if options.customer else plan.customer
        )
        if customer != field_name(definition.customer or ""):
            changes["customer"] = customer
    changes["fields"] = served_fields(plan, columns)
    for key, option in (("labels", "--label"), ("types", "--type")):
        spelt = {field_name(name): name for name in getattr(definition, key)}
        values = _by_field(getattr(options, key), columns, option)
        changes[key] = {spelt.get(name, name): value for name, value in values.items()}
    changes["imports"] = {
        place: {key: value or None for key, value in msgspec.to_builtins(plan.recipe_in(place)).items()}
        for place in jurisdictions
    }
    return changes


def _labels(plan: Plan, columns: Sequence[Column]) -> dict[str, str]:
    return _remembered(plan.definition.labels) | _by_field(plan.options.labels, columns, "--label")


def fenced_fields(plan: Plan, readings: Mapping[Column, Reading], keys: Collection[Column]) -> list[str]:
    """Those that nearly every caller goes without. A wrong guess costs time, and shows nothing.

    The id's columns stay out, so that every row has a field ahead of its fence.
    """
    columns = list(readings)
    labels, served = _labels(plan, columns), set(map(field_name, served_fields(plan, columns)))
    scope = plan.options.scope or plan.definition.scope or ""
    fields = [
        Field(one.field, readings[one].kind, labels.get(one.field)) for one in columns if one not in keys
    ]
    return [field.name for field in fields if field.name not in served or label_of(field, scope) == COST]


def ordering_field(plan: Plan, readings: Mapping[Column, Reading]) -> str | None:
    """The date that orders a parcel's rows. One that a role cannot see would show through the order."""
    columns = list(readings)
    source = plan.found.governing
    if plan.options.newest_by:
        column = named(plan.options.newest_by, columns, "--newest-by")[0]
        if readings[column].kind not in ("date", "unknown"):
            raise SiteError(f'the column "{column.heading}" holds no dates for --newest-by to order by.')
    name = plan.recipe.newest_by or (import_keys(source).newest_by if source else None)
    if name and (chosen := columns_named(name, columns)):
        return chosen[0].field
    labels = _labels(plan, columns)
    dates = {column.field for column in columns if readings[column].kind == "date"}
    served = map(field_name, served_fields(plan, columns))
    return next((name for name in served if name in dates and labels.get(name, OPEN) == OPEN), None)
