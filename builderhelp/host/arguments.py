"""Arguments typed as NAME=VALUE, converted by the tool's input schema rather than by their looks."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

import msgspec
from mcp.types import Tool

from builderhelp.api.errors import suggest
from builderhelp.host.errors import HostError

Schema = Mapping[str, Any]

MAX_SCHEMA_DEPTH = 4
_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}
_SCALARS: dict[str, Any] = {"integer": int, "number": int | float, "object": dict, "null": None}
_WORDS = {
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
    "object": "a JSON object",
    "array": "a list",
}


def parse_arguments(tool: Tool | None, pairs: Iterable[str]) -> dict[str, Any]:
    """`NAME=VALUE` is converted by the schema; `NAME:=JSON` is taken as is. A list may come in parts."""
    schema = tool.input_schema if tool else {}
    properties = schema.get("properties", {})
    arguments: dict[str, Any] = {}
    for pair in pairs:
        left, equals, text = pair.partition("=")
        name = left.removesuffix(":")
        if not (name and equals):
            raise HostError(f'"{pair}" is not NAME=VALUE.')
        # A server may ignore a misspelt name, and then answer another question than the one asked.
        if tool and properties and name not in properties and not schema.get("additionalProperties"):
            raise HostError(f'{tool.name} has no argument "{name}". {suggest(name, properties)}')
        value = _json(name, text) if name != left else convert(name, text, properties.get(name, {}), schema)
        if name in arguments:
            if not (isinstance(value, list) and isinstance(arguments[name], list)):
                raise HostError(f"{name} is given twice.")
            value = arguments[name] + value
        arguments[name] = value
    return arguments


def convert(name: str, text: str, schema: Schema, root: Schema) -> Any:
    """The value the text stands for. Where text is allowed it stays text, so `010006000` keeps its zero."""
    choices = _choices(schema, root, MAX_SCHEMA_DEPTH)
    if not choices or "string" in choices:
        return text
    if "boolean" in choices and text.lower() in _BOOLEANS:
        return _BOOLEANS[text.lower()]
    for kind in choices.keys() & _SCALARS.keys():
        with suppress(msgspec.DecodeError):
            return msgspec.json.decode(text, type=_SCALARS[kind])
    if "array" in choices:
        if text.startswith("["):
            return _json(name, text)
        items = choices["array"].get("items", {})
        return [convert(name, part.strip(), items, root) for part in text.split(",") if part.strip()]
    wanted = " or ".join(_WORDS.get(kind, kind) for kind in choices)
    raise HostError(f'{name} takes {wanted}, not "{text}".')


def _json(name: str, text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError as error:
        raise HostError(f"{name}: {error}.") from error


def _choices(schema: object, root: Schema, depth: int) -> dict[str, Schema]:
    """Each JSON type that the schema allows, with the part of the schema that allows it."""
    if not isinstance(schema, Mapping) or depth == 0:
        return {}
    if kinds := schema.get("type"):
        return dict.fromkeys([kinds] if isinstance(kinds, str) else kinds, schema)
    if "enum" in schema:
        json_types = {str: "string", bool: "boolean", int: "integer", float: "number", type(None): "null"}
        return {json_types.get(type(value), "object"): schema for value in schema["enum"]}
    parts = [part for key in ("anyOf", "oneOf", "allOf") for part in schema.get(key, ())]
    if "$ref" in schema:
        parts.append(root.get("$defs", {}).get(schema["$ref"].removeprefix("#/$defs/")))
    return {kind: part for each in parts for kind, part in _choices(each, root, depth - 1).items()}
