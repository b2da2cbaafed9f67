"""A document's uri, which names a parcel, a source and a path, and finding the one that a caller asks for."""

import mimetypes
import re
from functools import lru_cache
from posixpath import splitext
from urllib.parse import quote, unquote

from builderhelp import Document, NotFound, Parcel, Unavailable

URI = re.compile(r"builderhelp://parcels/(?P<parcel>[^/]+)/(?P<source>[^/]+)/(?P<path>.+)", re.DOTALL)
# Leads the path of a file that lies under a parcel's earlier id. No listed file has a hidden name like it.
EARLIER = re.compile(r"^\.was/([^/]+)/")

# Python knows these only on some machines.
_MIME_TYPES = {
    ".md": "text/markdown",
    ".webp": "image/webp",
    ".docx": "application/vnd.openxmlformats-officedocument.wordprocessingml.document",
}


def uri_of(parcel_id: str, source: str, path: str) -> str:
    return f"builderhelp://parcels/{quote(parcel_id, safe=':')}/{source}/{quote(path)}"


async def document_at(parcel: Parcel, source: str, path: str) -> Document:
    """Among those that the core lists for this caller, so no other file is ever opened."""
    documents, root = await parcel.documents(), uri_of(parcel.id, source, "")
    paths = {unquote(one.uri.removeprefix(root)): one for one in documents.found if one.uri.startswith(root)}
    # A link from before a rename lacks the earlier id. An exact match is the shortest.
    if found := min((one for one in paths if path in (one, EARLIER.sub("", one))), key=len, default=None):
        return paths[found]
    if documents.outage is not None:
        raise Unavailable(documents.outage)
    raise NotFound("No such document. The parcel's rows list those that you can read.")


@lru_cache(maxsize=4096)
def mime_type_of(name: str) -> str:
    suffix = splitext(name)[1].lower()
    return _MIME_TYPES.get(suffix) or mimetypes.guess_type(f"file{suffix}")[0] or "application/octet-stream"
