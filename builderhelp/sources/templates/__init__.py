"""Ready-made sources for the sections of an owner packet, each with the spreadsheet that fills it."""

import csv
import tomllib
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, reduce
from pathlib import Path
from typing import Any

from msgspec import Struct

from builderhelp.api import Kind, field_name
from builderhelp.api.errors import require_known
from builderhelp.api.offers import OPEN
from builderhelp.sources.definition import SourceDefinition, by_field
from builderhelp.values.columns import fold

_FOLDER = Path(__file__).parent
TERM_YEARS, TERM_MONTHS = "term_years", "term_months"  # the second takes the place of the first


class Template(Struct, frozen=True):
    name: str
    scope: str
    columns: Sequence[str]
    folder: str | None  # for a source of files, which has no spreadsheet
    text: str
    keys: Mapping[str, Any]

    @property
    def labels(self) -> dict[str, str]:
        """Of each of its fields."""
        fields = [*map(field_name, self.columns), *[TERM_MONTHS] * ("term" in self.keys)]
        return dict.fromkeys(fields, OPEN) | by_field(self.keys.get("labels", {}))

    @property
    def kinds(self) -> dict[str, Kind]:
        return {TERM_MONTHS: "number", **by_field(self.keys.get("types", {}))}

    def write_sheet(self, path: Path) -> None:
        # The byte order mark has Excel read the file, and so save it, as UTF-8.
        with path.open("x", newline="", encoding="utf-8-sig") as sheet:
            csv.writer(sheet).writerow(self.columns)


def template_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("[!_]*.toml"))


@cache
def template_named(name: str) -> Template:
    require_known("template", name, template_names())
    text = (_FOLDER / f"{name}.toml").read_text(encoding="utf-8")
    keys = tomllib.loads(text)
    columns = [] if "folder" in keys else [keys["parcel"], *keys["fields"]]
    copied = text.partition("\n[display]")[0]  # which a site reads from here, and so has at its newest
    return Template(name, keys["scope"], columns, keys.get("folder"), copied, keys)


def template_behind(name: str, definition: SourceDefinition) -> Template | None:
    """The one that a source's file names, or was copied from if its name and title still say so."""
    if definition.template:
        return template_named(definition.template)
    template = template_named(name) if name in template_names() else None
    return template if template and (definition.title or "").startswith(template.keys["title"]) else None


@cache
def _headings() -> dict[str, Any]:
    return tomllib.loads((_FOLDER / "_headings.toml").read_text(encoding="utf-8"))


def other_headings(*table: str) -> dict[str, list[str]]:
    """For each field in that table of _headings.toml, its headings."""
    found = reduce(lambda outer, key: outer.get(key, {}), table, _headings())
    return {field: list(map(str.strip, text.split(","))) for field, text in by_field(found).items()}


@cache
def open_headings() -> Mapping[str, set[Kind]]:
    """Every name of a field that some template shows to all, folded, with the types of such fields."""
    kinds: defaultdict[str, set[Any]] = defaultdict(set)
    for kind, headings in other_headings("plain").items():
        for heading in headings:
            kinds[fold(heading)].add(kind)
    for template in map(template_named, template_names()):
        known = other_headings("open", template.name)
        for field in (field for field, label in template.labels.items() if label == OPEN):
            for heading in (field, *known.get(field, ())):
                kinds[fold(heading)].add(template.kinds.get(field, "text"))
    return dict(kinds)
