"""A parcel's files as rows, and each as a resource."""

import asyncio
from contextlib import suppress

from builderhelp import Column, Contents, Description, Pages, Parcel, Query, Reader, Resource, Setup, resource

from .files import Folder
from .uris import document_at, mime_type_of

_COLUMNS = [
    *(Column(name, "text") for name in ("parcel", "customer", "name", "folder", "uri", "mime_type", "note")),
    Column("size", "number"),
    Column("modified", "date"),
]


class FolderReader(Reader):
    def __init__(self, folder: Folder, setup: Setup) -> None:
        self._folder = folder
        self._setup = setup

    async def describe(self) -> Description:
        await asyncio.to_thread(self._folder.require_root)
        return Description(_COLUMNS)

    async def rows(self, query: Query) -> Pages:
        if query.key is not None:
            folder, rows = await asyncio.to_thread(self._folder.parcel_rows, query.key, query.matches[0].text)
            # A number alone may be a house's or a year's, so the name on the folder must agree too.
            if not folder.buyer or await self._setup.is_buyer(query.key, folder.buyer):
                yield rows

    def files(self) -> Folder:
        return self._folder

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
            found = await document_at(parcel, setup.name, path)
            body, mime_type = await found.content(), mime_type_of(path)
            if mime_type.startswith("text/"):
                with suppress(UnicodeDecodeError):
                    return Contents(found.uri, mime_type, text=body.decode("utf-8-sig"))
            return Contents(found.uri, mime_type, blob=body)

        return [document]
