"""The `documents` driver: a folder with one subfolder a parcel, and the tools that search and read it."""

from pathlib import Path
from typing import Annotated

import msgspec

from builderhelp import Driver, Reader, Setup, hookimpl

from .tools import read_document, search_documents

_TEXT_FIELDS = ("name", "folder", "uri", "mime_type", "note")


class Settings(msgspec.Struct, frozen=True):
    folder: str
    max_megabytes: Annotated[float, msgspec.Meta(gt=0, le=100)] = 10


def _reader(settings: Settings, setup: Setup) -> Reader:
    from .files import Folder
    from .reader import FolderReader

    root = setup.folder / Path(settings.folder).expanduser()
    return FolderReader(Folder(root, settings.max_megabytes, setup), setup)


DOCUMENTS = Driver(
    name="documents",
    settings=Settings,
    reader=_reader,
    recognize=lambda address: {"folder": str(Path(address).resolve())} if Path(address).is_dir() else None,
    owner_column="belongs_to",
    tools=[search_documents, read_document],
    defaults={
        "description": "Lists a home's manuals, plans and other files.",
        "parcel": "parcel",
        "customer": "customer",
        "fields": ["name", "folder", "uri", "mime_type", "size", "modified", "note"],
        "fresh_for": "2s",
        "types": {**dict.fromkeys(_TEXT_FIELDS, "text"), "size": "number", "modified": "date"},
        "labels": dict.fromkeys((*_TEXT_FIELDS, "size", "modified"), "open"),
        "descriptions": {"uri": "For read_document, or resources/read", "size": "In bytes"},
        "search": [],
    },
)


@hookimpl
def builderhelp_drivers() -> list[Driver]:
    return [DOCUMENTS]
