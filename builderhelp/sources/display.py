"""A source's `[display]`: its template's, under what its own file says, in the names of its own fields."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Any

import msgspec

from builderhelp.api import Display, field_name
from builderhelp.api.display import Format
from builderhelp.api.ids import JOB
from builderhelp.presentation.cells import SAYS_PERCENT
from builderhelp.sources.definition import SourceFile
from builderhelp.sources.templates import other_headings, template_named, template_names
from builderhelp.store.records.imports import FileTally
from builderhelp.values.columns import fold

_LISTS = ("lead", "omit", "order")
_TABLES = ("headings", "formats", "open_when", "open_unless")


def display_of(source: SourceFile, fields: Collection[str]) -> Display:
    """Nothing is copied at an import, so a site has a newer template's with no edit."""
    name = source.definition.template or (JOB if source.section == "jobs" else source.section)
    if source.definition.driver == "documents" and name not in template_names():
        name = "documents"
    keys: dict[str, Any] = {}
    if name in template_names():
        keys = _renamed(template_named(name).keys.get("display", {}), _own_names(name, fields))
        if source.section not in (name, f"{name}s"):
            keys.pop("title", None)  # two sections made from one template must not read alike
    own = source.file.data.get("display", {})
    for key, value in _renamed(own, {}).items():
        keys[key] = keys.get(key, {}) | value if key in ("headings", "formats") else value
    return msgspec.convert(keys, Display)


def as_written(display: Display, tally: FileTally) -> Display:
    """With the signs that the imported numbers bore. Only a workbook keeps a `%` from its reader."""
    is_text = any(file.lower().endswith((".csv", ".tsv", ".txt")) for file in tally.files)
    bare: dict[str, Format] = {
        name: "number" for name in tally.columns if is_text and SAYS_PERCENT.search(name)
    }
    signed = {name: column.sign for name, column in tally.columns.items() if column.sign}
    # A template takes a draw's amount for money, but 10% is never $0.10.
    stated = {
        name: one for name, one in display.formats.items() if (one, signed.get(name)) != ("money", "percent")
    }
    return msgspec.structs.replace(display, formats={**bare, **signed, **stated})


def _renamed(keys: Mapping[str, Any], names: Mapping[str, str]) -> dict[str, Any]:
    def named(column: str) -> str:
        return names.get(field_name(column), field_name(column))

    return {
        **keys,
        **{key: list(map(named, keys[key])) for key in _LISTS if key in keys},
        **{key: {named(one): value for one, value in keys[key].items()} for key in _TABLES if key in keys},
        **{key: named(keys[key]) for key in ("starts", "ends") if key in keys},
    }


def _own_names(template: str, fields: Collection[str]) -> dict[str, str]:
    """An import without --template keeps the file's headings, such as `Ends` for `End date`."""
    known = _known_headings(template)
    free, names = {fold(one): one for one in fields if one not in known}, {}
    for field, headings in known.items():
        if field not in fields and (heading := next((one for one in headings if one in free), None)):
            names[field] = free.pop(heading)
    return names


@cache
def _known_headings(template: str) -> dict[str, list[str]]:
    known = other_headings("open", template)
    return {field: list(map(fold, known.get(field, ()))) for field in template_named(template).labels}
