"""Excel and OpenDocument workbooks."""

import mmap
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import BinaryIO
from xml.etree.ElementTree import ParseError

from python_calamine import (
    CalamineError,
    CalamineSheet,
    CalamineWorkbook,
    CellError,
    PasswordError,
    SheetTypeEnum,
    SheetVisibleEnum,
)

from builderhelp.api.errors import SiteError, suggest
from builderhelp.importer.formats.header import HEADER_WITHIN, Sought, likeliest_header
from builderhelp.importer.formats.sheet_markup import Span, merged_in_open_document, uncomputed_formulas
from builderhelp.importer.formats.table import BATCH_ROWS, Grid, GridRows
from builderhelp.values.columns import fold, name_columns
from builderhelp.values.converter import spell

MAX_UNPACKED_BYTES = 1 << 30
_LISTED = 10
_PASSWORD = "it is a workbook with a password. Save a copy without one."
# The stream that holds a locked .xlsx; and in an .xls, the FilePass record that follows the first.
_LOCKED = re.compile(
    "EncryptedPackage".encode("utf-16-le") + rb"|\x09\x08\x10\0\0\x06\x05\0.{12}(?:\x86\0\0\0)?\x2f\0",
    re.DOTALL,
)


def read_workbook(file: BinaryIO, sought: Sought, sheet_name: str | None) -> Grid:
    try:
        _refuse_oversize(file)
        book = CalamineWorkbook.from_filelike(file)
        names = [_named(book, sheet_name)] if sheet_name else _visible(book)
        sheet = _likeliest(book, names, sought)
        merged = _merged_down(sheet, sought, _merged_ranges(sheet, file))
        formulas = uncomputed_formulas(file, sheet.name, _LISTED + 1)
    except PasswordError:
        raise SiteError(_PASSWORD) from None
    except (CalamineError, zipfile.BadZipFile, ParseError, KeyError, ValueError, zlib.error) as error:
        if _has_password(file):
            raise SiteError(_PASSWORD) from None
        raise SiteError(
            f"it cannot be read as a workbook ({error}). Save it again as Excel or CSV."
        ) from None
    others = ", ".join(f'"{name}"' for name in names if name != sheet.name)
    notes: tuple[str, ...] = (
        (f'Read the sheet "{sheet.name}", and not {others}; --sheet picks another.',) if others else ()
    )
    if formulas:
        notes += (
            f"Read as empty, for holding a formula with no stored value: {', '.join(formulas[:_LISTED])}"
            f"{', ...' * (len(formulas) > _LISTED)}. "
            "Open the file in a spreadsheet, save it, and import it again.",
        )
    return Grid(batches=_batches(sheet, merged), dialect="typed", place="row", notes=notes)


def sheet_names(path: Path) -> list[str]:
    """The visible ones. None for a file that is no workbook, or that `read_workbook` would refuse."""
    with suppress(CalamineError, SiteError, zipfile.BadZipFile, ValueError), path.open("rb") as file:
        _refuse_oversize(file)
        return _visible(CalamineWorkbook.from_filelike(file))
    return []


def _has_password(file: BinaryIO) -> bool:
    """Given an open file, the spreadsheet library says only that it cannot tell the format."""
    with suppress(zipfile.BadZipFile, zlib.error, KeyError), zipfile.ZipFile(file) as archive:
        return b"encryption-data" in archive.open("META-INF/manifest.xml").read(1 << 20)
    with mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return _LOCKED.search(content) is not None


def _refuse_oversize(file: BinaryIO) -> None:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise SiteError(f"it unpacks to over {MAX_UNPACKED_BYTES >> 30} GB. Save the sheet as CSV.")
    file.seek(0)


def _named(book: CalamineWorkbook, given: str) -> str:
    for name in sorted(book.sheet_names, key=lambda name: name != given):
        if fold(name) == fold(given):
            return name
    raise SiteError(f'it has no sheet "{given}". {suggest(given, book.sheet_names)}')


def _visible(book: CalamineWorkbook) -> list[str]:
    names = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.typ == SheetTypeEnum.WorkSheet and sheet.visible == SheetVisibleEnum.Visible
    ]
    if not names:
        raise SiteError("it has no visible sheet. Name a hidden one with --sheet.")
    return names


def _load(book: CalamineWorkbook, name: str) -> CalamineSheet:
    try:
        return book.get_sheet_by_name(name, load_merged_cells=True)
    except CalamineError:  # OpenDocument does not tell of merged cells; any other fault comes up again
        return book.get_sheet_by_name(name, load_merged_cells=False)


def _rows(sheet: CalamineSheet) -> Iterator[list[str]]:
    for row in sheet.iter_rows(preserve_errors=True) if sheet.height else ():
        yield [cell.value if isinstance(cell, CellError) else spell(cell) for cell in row]


def _top(sheet: CalamineSheet) -> list[list[str]]:
    return list(islice(_rows(sheet), HEADER_WITHIN))


def _likeliest(book: CalamineWorkbook, names: list[str], sought: Sought) -> CalamineSheet:
    """The first that has the wanted names; or else the first with the most likely ones, and some cells."""
    best, most = None, -2
    for name in names:
        top = _top(sheet := _load(book, name))
        has_wanted, likely = sought.fit(top)
        if has_wanted or (top and not sought.names() and not sought.likely):
            return sheet
        if (count := likely if top else -1) > most:
            best, most = sheet, count
    return best or sheet


def _merged_ranges(sheet: CalamineSheet, file: BinaryIO) -> list[Span]:
    try:
        return sheet.merged_cell_ranges
    except CalamineError:
        return merged_in_open_document(file, sheet.name)


def _merged_down(sheet: CalamineSheet, sought: Sought, ranges: list[Span]) -> dict[int, list[int]]:
    """For each row, the id columns that share their cell with the row above.

    Other merged cells are not repeated: an amount would count once for every row.
    """
    top = _top(sheet)
    header = likeliest_header(top, sought)
    if header is None or sheet.start is None or sheet.end is None:
        return {}
    names = set(map(fold, sought.wanted))
    columns = enumerate(name_columns(top[header]))
    keys = {index for index, one in columns if names & {fold(one.heading), fold(one.field)}}
    merged: dict[int, list[int]] = {}
    for (first, left), (last, _) in ranges:
        if first > header and (column := left - sheet.start[1]) in keys:
            for row in range(first + 1, min(last, sheet.end[0]) + 1):
                merged.setdefault(row, []).append(column)
    return merged


def _batches(sheet: CalamineSheet, merged: dict[int, list[int]]) -> Iterator[GridRows]:
    rows, start, above = _rows(sheet), 0, list[str]()
    while batch := list(islice(rows, BATCH_ROWS)):
        for index, row in enumerate(batch, start):
            for column in merged.get(index, ()):
                row[column] = above[column]
            above = row
        end = start + len(batch)
        yield GridRows(range(start + 1, end + 1), batch, end / (sheet.total_height + 1))
        start = end
