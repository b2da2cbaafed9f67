"""Ready-made sources for the sections of an owner packet, each with the spreadsheet that fills it."""

import csv
import tomllib
from collections.abc import Iterable, Sequence
from pathlib import Path

from msgspec import Struct

from builderhelp.api.errors import require_known
from builderhelp.site.folder import Site
from builderhelp.sources.definition import source_path
from builderhelp.values.toml_file import TomlFile

_FOLDER = Path(__file__).parent


class Template(Struct, frozen=True):
    name: str
    scope: str
    columns: Sequence[str]
    folder: str | None  # for a source of files, which has no spreadsheet
    text: str

    def fits(self, site: Site) -> bool:
        """Whether the site has no such source, or one that takes this template's spreadsheet."""
        path = source_path(self.name)
        if not (site.folder / path).exists():
            return True
        own, given = TomlFile(path, site.read(path)).data, tomllib.loads(self.text)
        return all(own.get(key) == given.get(key) for key in ("driver", "parcel", "customer", "folder"))

    def set_up(self, site: Site) -> bool:
        """Writes the source's file. False if the site has one already, which is left as it is."""
        path = source_path(self.name)
        if (site.folder / path).exists():
            return False
        if self.folder:
            (site.folder / self.folder).mkdir(exist_ok=True)
        site.write(path, self.text)
        return True

    def write_sheet(self, path: Path, rows: Iterable[Sequence[object]] = ()) -> None:
        # The byte order mark has Excel read the file, and so save it, as UTF-8.
        with path.open("x", newline="", encoding="utf-8-sig") as sheet:
            csv.writer(sheet).writerows([self.columns, *rows])


def template_names() -> list[str]:
    return sorted(path.stem for path in _FOLDER.glob("*.toml"))


def template_named(name: str) -> Template:
    require_known("template", name, template_names())
    text = (_FOLDER / f"{name}.toml").read_text(encoding="utf-8")
    keys = tomllib.loads(text)
    columns = [] if "folder" in keys else [keys["parcel"], *keys["fields"]]
    return Template(name, keys["scope"], columns, keys.get("folder"), text)
