"""Ready-made sources for the sections of an owner packet, each with the spreadsheet that fills it."""

import csv
import tomllib
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import Any

from msgspec import Struct

from builderhelp.api import field_name
from builderhelp.api.errors import require_known
from builderhelp.api.offers import OPEN
from builderhelp.sources.definition import by_field
from builderhelp.values.columns import fold

_FOLDER = Path(__file__).parent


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
        return dict.fromkeys(map(field_name, self.columns), OPEN) | by_field(self.keys.get("labels", {}))

    def write_sheet(self, path: Path, rows: Iterable[Sequence[object]] = ()) -> None:
        # The byte order mark has Excel read the file, and so save it, as UTF-8.
        with path.open("x", newline="", encoding="utf-8-sig") as sheet:
            csv.writer(sheet).writerows([self.columns, *rows])


def template_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("[!_]*.toml"))


@cache
def template_named(name: str) -> Template:
    require_known("template", name, template_names())
    text = (_FOLDER / f"{name}.toml").read_text(encoding="utf-8")
    keys = tomllib.loads(text)
    columns = [] if "folder" in keys else [keys["parcel"], *keys["fields"]]
    return Template(name, keys["scope"], columns, keys.get("folder"), text, keys)


def template_behind(name: str, title: str | None) -> Template | None:
    """The one that a source's file was made from, if its name and title still say so."""
    template = template_named(name) if name in template_names() else None
    return template if template and (title or "").startswith(template.keys["title"]) else None


@cache
def open_headings() -> frozenset[str]:
    """Every name of a field that some template shows to all, folded."""
    others = tomllib.loads((_FOLDER / "_headings.toml").read_text(encoding="utf-8"))
    headings: list[str] = []
    for name in template_names():
        known = by_field(others.get(name, {}))
        for field, label in template_named(name).labels.items():
            if label == OPEN:
                headings += [field, *(one.strip() for one in known.get(field, "").split(","))]
    return frozenset(map(fold, filter(None, headings)))
