"""A parcel's files as rows, and each as a resource."""

import asyncio
import errno
import mimetypes
import os
import re
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote

from builderhelp import (
    Column,
    Contents,
    Description,
    NotFound,
    Pages,
    Parcel,
    Query,
    Reader,
    Rejected,
    Resource,
    Row,
    Setup,
    SourceDown,
    ToolError,
    resource,
)

from .folder import files_in, folder_name, is_real_folder, read_file

MAX_FILES = 10_000  # for one parcel

_COLUMNS = [
    *(Column(name, "text") for name in ("parcel", "customer", "name", "folder", "uri", "mime_type", "note")),
    Column("size", "number"),
    Column("modified", "date"),
]
# Leads the path of a file that lies under a parcel's earlier id. No listed file has a hidden name like it.
_EARLIER = re.compile(r"^\.was/([^/]+)/")
_NO_SUCH_DOCUMENT = "No such document. The parcel's rows list those that you can read."


class Documents(Reader):
    def __init__(self, root: Path, max_megabytes: float, setup: Setup) -> None:
        self._root = root
        self._max_bytes = int(max_megabytes * 1_000_000)
        self._too_large = f"Over {max_megabytes:g} MB, so it cannot be sent. Ask the builder for a copy."
        self._setup = setup

    async def describe(self) -> Description:
        await asyncio.to_thread(self._parcel_folder, "")
        return Description(_COLUMNS)

    async def rows(self, query: Query) -> Pages:
        if query.key is not None:
            yield await asyncio.to_thread(self._list, query.key, query.matches[0].text)

    def _parcel_folder(self, asked: str) -> Path:
        """A missing root is an outage, as when a share is not mounted: it does not mean "no documents"."""
        if not self._root.is_dir():
            raise SourceDown(f"The folder {self._root} does not exist.")
        parts = asked.split(":", 1) if self._setup.full_ids else [asked]
        return self._root.resolve().joinpath(*map(folder_name, parts))

    def _list(self, parcel_id: str, asked: str) -> list[Row]:
        folder = self._parcel_folder(asked)
        self._setup.show(lambda: f"List {folder}")
        try:
            files = list(islice(files_in(folder), MAX_FILES + 1)) if is_real_folder(folder) else []
        except OSError as error:
            if error.errno == errno.ENAMETOOLONG:
                return []
            raise SourceDown(str(error)) from None
        if len(files) > MAX_FILES:
            raise Rejected(f"{folder} holds over {MAX_FILES:,} files.")
        return [self._row(parcel_id, asked, path, status) for path, status in files]

    def _row(self, parcel_id: str, asked: str, path: PurePosixPath, status: os.stat_result) -> Row:
        owner, customer = "staff", None
        *folders, name = path.parts
        if folders[:1] == ["shared"]:
            owner, folders = "parcel", folders[1:]
        elif folders[:1] == ["customers"] and len(folders) > 1:
            owner, customer, folders = "customer", unquote(folders[1]), folders[2:]
        earlier = "" if asked == self._setup.spell(parcel_id) else f".was/{folder_name(asked)}/"
        return {
            "parcel": asked,
            "belongs_to": owner,
            "customer": customer,
            "name": name,
            "folder": "/".join(folders),
            "uri": self._uri(parcel_id, f"{earlier}{path}"),
            "mime_type": _mime_type(name),
            "size": status.st_size,
            "modified": datetime.fromtimestamp(int(status.st_mtime), UTC),
            "note": self._too_large if status.st_size > self._max_bytes else None,
        }

    def _uri(self, parcel_id: str, path: str) -> str:
        return f"builderhelp://parcels/{quote(parcel_id, safe=':')}/{self._setup.name}/{quote(path)}"

    def resources(self) -> list[Resource]:
        setup = self._setup

        @resource(
            f"builderhelp://parcels/{{parcel_id}}/{setup.name}/{{+path}}",
            name=setup.name,
            description=f"A file that get_{setup.section} lists. Use the uri in its row.",
            scope=setup.scope,
            former_owners=True,
        )
        async def document(parcel: Parcel, path: str) -> Contents:
            # The core has cut the rows to this caller, so only a file that is listed there is opened.
            root = self._uri(parcel.id, "")
            uris = (str(row.get("uri")) for row in await parcel.rows(setup.section))
            listed = (unquote(uri.removeprefix(root)) for uri in uris if uri.startswith(root))
            # A link from before a rename lacks the earlier id. An exact match is the shortest.
            found = min((one for one in listed if path in (one, _EARLIER.sub("", one))), key=len, default="")
            if not found:
                raise NotFound(_NO_SUCH_DOCUMENT)
            uri, earlier = self._uri(parcel.id, found), _EARLIER.match(found)
            asked = unquote(earlier[1]) if earlier else setup.spell(parcel.id)
            body = await asyncio.to_thread(
                lambda: read_file(self._parcel_folder(asked) / _EARLIER.sub("", found), self._max_bytes + 1)
            )
            if body is None:
                raise NotFound(_NO_SUCH_DOCUMENT)
            if len(body) > self._max_bytes:
                raise ToolError(self._too_large)
            mime_type = _mime_type(path)
            if mime_type.startswith("text/"):
                return Contents(uri, mime_type, text=body.decode("utf-8-sig", errors="replace"))
            return Contents(uri, mime_type, blob=body)

        return [document]


def _mime_type(name: str) -> str:
    suffix = PurePosixPath(name).suffix.lower()
    known = "text/markdown" if suffix == ".md" else mimetypes.guess_type(f"file{suffix}")[0]
    return known or "application/octet-stream"
