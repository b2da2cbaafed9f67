"""The tool that each section gets: its arguments, and its schemas for one catalog."""

from datetime import date
from functools import cache
from typing import Annotated, Any

from msgspec import Meta

from builderhelp.access.calls import Audience
from builderhelp.access.fields import Field
from builderhelp.api import Customer, Parcel, SiteError
from builderhelp.api.offers import LABEL_KEY
from builderhelp.engine.catalog.entries import ToolEntry, checked_headers, checked_name
from builderhelp.engine.catalog.schemas import Schema, visible_schema
from builderhelp.engine.catalog.signatures import Parameter, Signature
from builderhelp.engine.catalog.source import KeyedOn, SectionEntry, date_fields
from builderhelp.engine.catalog.views import SectionView

_CURSOR = Parameter(
    "cursor", Annotated[str, Meta(max_length=500, description="next_cursor of the last page")] | None, None
)
_FILTERS = (
    Parameter("where", Annotated[dict[str, str | float | bool], Meta(max_length=20)] | None, None),
    Parameter("date_field", Annotated[str, Meta(max_length=200)] | None, None),
    Parameter("since", date | None, None),
    Parameter("until", date | None, None),
)
# An odd cell keeps its text, so a column of numbers or booleans may hold text too.
_IMPORTED_SCHEMAS: dict[str, Schema] = {
    "text": {"type": "string"},
    "date": {"type": "string"},
    "number": {"anyOf": [{"type": "number"}, {"type": "string"}]},
    "boolean": {"anyOf": [{"type": "boolean"}, {"type": "string"}]},
    "unknown": {},
}


@cache
def _source_signature(keyed_on: KeyedOn) -> Signature:
    return Signature([Parameter("handle", Parcel if keyed_on == "parcel" else Customer), _CURSOR, *_FILTERS])


def section_tool(name: str, description: str, section: SectionEntry) -> ToolEntry:
    first = section.sources[0]
    if own := first.origin.signature:
        if _CURSOR.name in own.names:
            raise SiteError("The server pages a lookup's rows. Take no `cursor`, and return them all.")
        signature = Signature([*own.handles.values(), *own.plain, _CURSOR])
    else:
        signature = _source_signature(section.keyed_on)
    audiences = [source.audience for source in section.sources]
    named = [audience.only_for for audience in audiences if audience.only_for is not None]
    return ToolEntry(
        name=checked_name(name),
        description=description,
        # The widest of its sources' audiences. Which sources a caller has is judged one by one.
        audience=Audience(
            first.audience.scope,
            frozenset().union(*named) if len(named) == len(audiences) else None,
            all(audience.staff_only for audience in audiences),
        ),
        signature=signature,
        section=section.name,
        headers=checked_headers(signature.schema),
    )


def input_schema(tool: ToolEntry, section: SectionView) -> Schema:
    schema = tool.signature.schema
    if section.sources[0].source.origin.signature:
        return schema
    properties = {
        **schema["properties"],
        "where": {"type": "object", "description": "Only rows with these {field: value}"},
    }
    dates = date_fields(section.fields)
    subject = dates[0] if len(dates) == 1 else "date_field"
    properties["date_field"] = {"type": "string", "enum": dates}
    properties["since"] = {"type": "string", "format": "date", "description": f"Earliest {subject}"}
    properties["until"] = {"type": "string", "format": "date", "description": f"Latest {subject}"}
    for unused in {0: ("date_field", "since", "until"), 1: ("date_field",)}.get(len(dates), ()):
        del properties[unused]
    return {**schema, "properties": properties}


def section_schema(row: Schema | None = None) -> Schema:
    text = {"type": "string"}
    return {
        "type": "object",
        "properties": {
            "status": {"type": "string", "enum": ["ok", "empty", "truncated", "unavailable", "not_covered"]},
            "rows": {"type": "array", "items": row or {"type": "object"}},
            "source": text,
            "as_of": text,
            "total": {"type": "integer"},
            "next_cursor": text,
            "reason": text,
        },
        "required": ["status", "rows", "source", "as_of"],
    }


def output_schema(section: SectionView) -> Schema:
    origin = section.sources[0].source.origin
    fields = {field.name: _field_schema(field, origin.field_schema(field.name)) for field in section.fields}
    schema = section_schema({"type": "object", "properties": fields})
    if any(name in fields for view in section.sources for name in view.source.sums):
        schema["properties"]["sums"] = {"type": "object", "description": "Exact sums over all pages"}
        if any(view.source.sums_by in fields for view in section.sources):
            schema["properties"]["sums_by"] = {"type": "object", "description": "The same, by status"}
    return schema


def _field_schema(field: Field, typed: Any) -> Schema:
    schema = _IMPORTED_SCHEMAS[field.kind] if typed is None else visible_schema(typed, frozenset())
    described = {"description": field.description} if field.description else {}
    return {key: value for key, value in (schema | described).items() if key not in (LABEL_KEY, "default")}
