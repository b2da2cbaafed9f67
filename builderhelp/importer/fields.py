"""Which columns of a file are served, under which names, labels and types."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from builderhelp.access.fields import COST, Field, label_of
from builderhelp.access.rows import PUBLIC_RECORD_SCOPES
from builderhelp.api import Kind, SiteError, field_name
from builderhelp.importer.plan import ImportPlan
from builderhelp.sources.definition import by_field
from builderhelp.values.classifier import Reading, ordering_date, proposed_labels
from builderhelp.values.columns import TableColumn, columns_named, fold, require_columns


def as_known(columns: Sequence[TableColumn], plan: ImportPlan) -> tuple[TableColumn, ...]:
    """`SALEAMOUNT` is the field that `SaleAmount` was, and so keeps its name and label."""
    stored = (name for generation in plan.found.generations.values() for name in generation.kinds)
    unclaimed = {*stored, *map(field_name, plan.definition.fields)} - {column.field for column in columns}
    known = {fold(name): name for name in sorted(unclaimed)}
    return tuple(
        TableColumn(column.heading, known.pop(fold(column.field), column.field)) for column in columns
    )


T = TypeVar("T")


def _given(given: Mapping[str, T], columns: Sequence[TableColumn], option: str) -> dict[str, T]:
    return {
        column.field: value
        for name, value in given.items()
        for column in require_columns(name, columns, option)
    }


def declared_kinds(
    plan: ImportPlan, columns: Sequence[TableColumn], keys: Collection[int]
) -> dict[str, Kind]:
    ids: dict[str, Kind] = {columns[key].field: "text" for key in keys}
    return by_field(plan.definition.kinds) | _given(plan.options.types, columns, "--type") | ids


def served_fields(plan: ImportPlan, columns: Sequence[TableColumn]) -> list[str]:
    """A new source serves every column, unless some are named. After that, a column must be named."""
    options, listed = plan.options, plan.definition.fields
    if not listed and not options.fields and not plan.found.generations:
        return [column.field for column in columns]
    chosen = [column.field for name in options.fields for column in require_columns(name, columns, "--field")]
    # A label names a new column, but does not bring back one that was taken off the list.
    stored = {name for generation in plan.found.generations.values() for name in generation.kinds}
    labelled = [name for name in _given(options.labels, columns, "--label") if name not in stored]
    have = set(map(field_name, listed))
    return [*listed, *(name for name in dict.fromkeys(chosen + labelled) if name not in have)]


def labels_to_write(
    plan: ImportPlan, readings: Mapping[TableColumn, Reading], keys: Collection[TableColumn]
) -> dict[str, str]:
    """Those given, and those proposed for the columns that this import is the first to serve."""
    columns, definition = list(readings), plan.definition
    new = set(served_fields(plan, columns)) - {*definition.fields, *by_field(definition.labels)}
    kinds = {one.field: readings[one].kind for one in columns if one.field in new and one not in keys}
    proposed = proposed_labels(kinds, plan.scope in PUBLIC_RECORD_SCOPES)
    return proposed | _given(plan.options.labels, columns, "--label")


def definition_changes(
    plan: ImportPlan,
    columns: Sequence[TableColumn],
    labels: Mapping[str, str],
    jurisdictions: Collection[str],
) -> dict[str, Any]:
    options, definition = plan.options, plan.definition
    given = {key: getattr(options, key) for key in ("scope", "section", "rows", "stale_after")}
    changes = {key: value for key, value in given.items() if value is not None}
    if plan.found.governing is None:
        changes.setdefault("scope", f"{options.name}:read")
    if plan.customer and (options.customer or not definition.customer):
        customer = (
            require_columns(options.customer, columns, "--customer")[0].field
            if options.customer
            else plan.customer
        )
        if customer != field_name(definition.customer or ""):
            changes["customer"] = customer
    changes["fields"] = served_fields(plan, columns)
    for key, values in (("labels", labels), ("types", _given(options.types, columns, "--type"))):
        spelt = {field_name(name): name for name in getattr(definition, key)}
        changes[key] = {spelt.get(name, name): value for name, value in values.items()}
    changes["imports"] = {
        place: {key: value or None for key, value in msgspec.to_builtins(plan.recipe_in(place)).items()}
        for place in jurisdictions
    }
    return changes


def fenced_fields(
    plan: ImportPlan,
    readings: Mapping[TableColumn, Reading],
    labels: Mapping[str, str],
    keys: Collection[TableColumn],
) -> list[str]:
    """Those that nearly every caller goes without. A wrong guess costs time, and shows nothing.

    The id's columns stay out, so that every row has a field ahead of its fence.
    """
    served = set(map(field_name, served_fields(plan, list(readings))))
    fields = [
        Field(one.field, how.kind, labels.get(one.field)) for one, how in readings.items() if one not in keys
    ]
    return [field.name for field in fields if field.name not in served or label_of(field, plan.scope) == COST]


def ordering_field(
    plan: ImportPlan, readings: Mapping[TableColumn, Reading], labels: Mapping[str, str]
) -> str | None:
    columns = list(readings)
    if plan.options.newest_by:
        column = require_columns(plan.options.newest_by, columns, "--newest-by")[0]
        if readings[column].kind not in ("date", "unknown"):
            raise SiteError(f'the column "{column.heading}" holds no dates for --newest-by to order by.')
    name = plan.recipe.newest_by or plan.definition.newest_by
    if name and (chosen := columns_named(name, columns)):
        return chosen[0].field
    kinds = {column.field: reading.kind for column, reading in readings.items()}
    served = map(field_name, served_fields(plan, columns))
    return ordering_date({name: kinds[name] for name in served if name in kinds}, labels)
