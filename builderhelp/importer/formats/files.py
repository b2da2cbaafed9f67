"""Choosing the reader for a file, by what it holds more than by its name."""

import re
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from builderhelp.api import SiteError
from builderhelp.importer.formats.delimited import read_delimited
from builderhelp.importer.formats.json_records import read_json
from builderhelp.importer.formats.table import Grid
from builderhelp.importer.formats.workbook import read_workbook

_WORKBOOK = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON = re.compile(rb'\{\s*["}]|\[\s*[\[\]{"]')
_NOT_A_TABLE = {
    b"%PDF": "it is a PDF. Export the table as CSV or Excel.",
    b"\x1f\x8b": "it is compressed. Unpack it first.",
    b"<": "it is a web page or XML. If a spreadsheet program opens it, save it from there as Excel or CSV.",
}


@contextmanager
def open_grid(path: Path, wanted: Collection[str], sheet: str | None = None) -> Iterator[Grid]:
    """The file's rows. `wanted` are headings that it should have; they settle its separator and sheet."""
    with ExitStack() as stack:
        try:
            file: BinaryIO = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise SiteError(f"it cannot be read: {error.strerror}.") from None
        if not file.seekable():  # a pipe
            copy = stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(file, copy)
            file = copy
        yield _read(file, wanted, sheet, path.suffix.lower())


def _read(file: BinaryIO, wanted: Collection[str], sheet: str | None, suffix: str) -> Grid:
    file.seek(0)
    start = file.read(1024)
    file.seek(0)
    if start.startswith(_WORKBOOK):
        return read_workbook(file, wanted, sheet)
    start = start.replace(b"\0", b"").lstrip(b"\xef\xbb\xbf\xff\xfe \t\r\n")
    for mark, problem in _NOT_A_TABLE.items():
        if start.startswith(mark):
            raise SiteError(problem)
    return (
        read_json(file)
        if _JSON.match(start) or (start and "json" in suffix)
        else read_delimited(file, wanted)
    )
