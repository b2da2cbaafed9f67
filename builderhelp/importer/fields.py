"""Which columns of a file are served, under which names and types."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import TypeVar

from builderhelp.api import Kind, field_name
from builderhelp.importer.plan import ImportPlan
from builderhelp.sources.definition import by_field
from builderhelp.sources.labelling import PASSED_OVER
from builderhelp.values.columns import TableColumn, columns_named, fold, require_columns

# What a GIS adds to each polygon. Served, it would keep two polygons of one zone from being one row.
_BOOKKEEPING = re.compile(r"(?:objectid|(?:ogc_)?fid|globalid|shape_.*|st_(?:area|length).*)(?:_\d+)?")


def as_known(columns: Sequence[TableColumn], plan: ImportPlan) -> tuple[TableColumn, ...]:
    """A mapped column takes its field's name, and `SALEAMOUNT` the name and label of `SaleAmount`."""
    stored = {name for generation in plan.found.generations.values() for name in generation.kinds}
    mapped = plan.recipe.mapped
    fields = {
        column: field for field, name in mapped.items() for column in columns_named(name, columns)[:1] if name
    }
    for column in (one for one in columns if one not in fields and one.field in mapped):
        if (
            column.field in fields.values()
            or not mapped[column.field]
            or PASSED_OVER + column.field in stored
        ):
            fields[column] = PASSED_OVER + column.field
    unclaimed = {*stored, *map(field_name, plan.definition.fields)} - {
        fields.get(one, one.field) for one in columns
    }
    known = {fold(name): name for name in sorted(unclaimed)}
    return tuple(
        TableColumn(column.heading, fields[column], column.field)
        if column in fields
        else TableColumn(column.heading, known.pop(fold(column.field), column.field))
        for column in columns
    )


T = TypeVar("T")


def by_column_given(given: Mapping[str, T], columns: Sequence[TableColumn], option: str) -> dict[str, T]:
    return {
        column.field: value
        for name, value in given.items()
        for column in require_columns(name, columns, option)
    }


def declared_kinds(
    plan: ImportPlan, columns: Sequence[TableColumn], keys: Collection[int]
) -> dict[str, Kind]:
    ids: dict[str, Kind] = {columns[key].field: "text" for key in keys}
    return by_field(plan.definition.types) | by_column_given(plan.options.types, columns, "--type") | ids


def served_fields(plan: ImportPlan, columns: Sequence[TableColumn]) -> list[str]:
    """A new source serves every column, unless some are named. After that, a column must be named."""
    listed, end = _listed_fields(plan, columns), plan.definition.in_force_until
    is_worked_out = end and plan.definition.term and field_name(end) not in map(field_name, listed)
    return [*listed, end] if end and is_worked_out else listed


def _listed_fields(plan: ImportPlan, columns: Sequence[TableColumn]) -> list[str]:
    options, listed = plan.options, plan.definition.fields
    if not listed and not options.fields and not plan.found.generations:
        own = (
            one for one in columns if not (plan.is_overlay and _BOOKKEEPING.fullmatch(one.heading.lower()))
        )
        return [column.field for column in own if column.field not in options.left_out]
    chosen = [column.field for name in options.fields for column in require_columns(name, columns, "--field")]
    for name, option in ((options.latitude, "--latitude"), (options.longitude, "--longitude")):
        chosen += [require_columns(name, columns, option)[0].field] if name else []
    # A label names a new column, but does not bring back one that was taken off the list.
    stored = {name for generation in plan.found.generations.values() for name in generation.kinds}
    labelled = [name for name in by_column_given(options.labels, columns, "--label") if name not in stored]
    have = set(map(field_name, listed))
    return [*listed, *(name for name in dict.fromkeys(chosen + labelled) if name not in have)]
