"""The `documents` driver: a folder with one subfolder a parcel."""

from pathlib import Path
from typing import Annotated

import msgspec

from builderhelp import Driver, Reader, Setup, hookimpl


class Settings(msgspec.Struct, frozen=True):
    folder: str
    max_megabytes: Annotated[float, msgspec.Meta(gt=0, le=100)] = 10


def _reader(settings: Settings, setup: Setup) -> Reader:
    from .reader import Documents

    return Documents(setup.folder / Path(settings.folder).expanduser(), settings.max_megabytes, setup)


DOCUMENTS = Driver(
    name="documents",
    settings=Settings,
    reader=_reader,
    recognize=lambda address: {"folder": str(Path(address).resolve())} if Path(address).is_dir() else None,
    owner_column="belongs_to",
    defaults={
        "description": "Manuals, plans and other files. Read one as the resource at its uri.",
        "parcel": "parcel",
        "customer": "customer",
        "fields": ["name", "folder", "uri", "mime_type", "size", "modified", "note"],
        "fresh_for": "2s",
        "types": {"name": "text", "folder": "text", "size": "number", "modified": "date"},
        "labels": dict.fromkeys(("name", "folder", "uri", "mime_type", "size", "modified", "note"), "open"),
        "descriptions": {"uri": "Pass it to resources/read", "size": "In bytes"},
        "search": [],
    },
)


@hookimpl
def builderhelp_drivers() -> list[Driver]:
    return [DOCUMENTS]
