"""Formats that are not read. Each is refused by its name, with the way to one that is."""

import re
from collections.abc import Collection

from builderhelp.api import SiteError

_EXPORT = "Export the table as CSV or Excel."
_UNPACK = "Unpack it first."
_FROM_GIS = "Export the layer as CSV, GeoJSON, a GeoPackage or a Shapefile; QGIS does that."
_BY_FIRST_BYTES = {
    rb"%PDF": f"a PDF. {_EXPORT}",
    rb"\x1f\x8b": f"compressed with gzip. {_UNPACK}",
    rb"BZh\d1AY": f"compressed with bzip2. {_UNPACK}",
    rb"\xfd7zXZ": f"compressed with xz. {_UNPACK}",
    rb"\x28\xb5\x2f\xfd": f"compressed with Zstandard. {_UNPACK}",
    rb"7z\xbc\xaf": f"a 7z archive. {_UNPACK}",
    rb"Rar!\x1a": f"a RAR archive. {_UNPACK}",
    rb".{257}ustar[\0 ]": f"a tar archive. {_UNPACK}",
    rb"PK\x07\x08": f"one part of a split zip. {_UNPACK}",
    rb"SQLite format 3\0": f"an SQLite database. {_EXPORT}",
    rb"\0\x01\0\0Standard (?:Jet|ACE) DB": f"an Access database. {_EXPORT}",
    rb"PAR1[\0-\x1f]": "a Parquet file. Export the table as CSV.",
    rb"ARROW1\0": "an Arrow file. Export the table as CSV.",
    rb"\0\0\x27\x0a": "the shapes of a Shapefile, without its .dbf. Put that beside it, or zip them all.",
    rb"fgb\x03": f"a FlatGeobuf file. {_FROM_GIS}",
    rb"\{\\rtf": f"an RTF document. {_EXPORT}",
    rb"\x89PNG|\xff\xd8\xff|GIF8[79]a|II\*\0|MM\0\*": f"a picture. {_EXPORT}",
    rb"(?:\xef\xbb\xbf)?\s*<.*<kml": f"a KML map. {_FROM_GIS}",
}
_BY_MEMBER = {
    r"word/document\.xml": f"a Word document. {_EXPORT}",
    r"ppt/presentation\.xml": f"a PowerPoint presentation. {_EXPORT}",
    r"Index/Document\.iwa": f"an Apple Numbers or Pages document. {_EXPORT}",
    r"doc\.kml": f"a KMZ map. {_FROM_GIS}",
    r".*\.gdbtable": f"a file geodatabase. {_FROM_GIS}",
}
_MARKUP = "a web page or XML. If a spreadsheet program opens it, save it from there as Excel or CSV."


class NotATable(SiteError):
    """The file is something else, as against a table that is damaged."""


def first_text(start: bytes) -> bytes:
    """A file's first characters, whether it is in UTF-8 or UTF-16."""
    return start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")


def refuse_other_format(start: bytes) -> None:
    for mark, what in _BY_FIRST_BYTES.items():
        if re.match(mark, start, re.DOTALL):
            raise NotATable(f"it is {what}")
    if first_text(start).startswith(b"<"):
        raise NotATable(f"it is {_MARKUP}")


def refuse_other_package(members: Collection[str]) -> None:
    """Many formats are zips inside."""
    for mark, what in _BY_MEMBER.items():
        if any(re.fullmatch(mark, member) for member in members):
            raise NotATable(f"it is {what}")
