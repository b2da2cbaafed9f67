"""Invented files in each format, and a table's cells as they are read."""

import io
import struct
import zipfile

import openpyxl

from builderhelp.importer.formats.files import FileLayout, open_table


def cells(*paths, wanted=(), likely=(), **layout):
    """The fields, then each row."""
    with open_table(paths, wanted, FileLayout(**layout), likely) as table:
        rows = [list(row) for batch in table.batches for row in zip(*batch.columns, strict=True)]
        return [[column.field for column in table.columns], *rows]


def notes(*paths, wanted=(), **layout):
    with open_table(paths, wanted, FileLayout(**layout)) as table:
        return " ".join(table.grid.notes)


def zipped(members, method=zipfile.ZIP_DEFLATED, **stated):
    """`stated` is what its directory says of the first member."""
    with zipfile.ZipFile(packed := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
        for name, value in stated.items():
            setattr(archive.filelist[0], name, value)
    return packed.getvalue()


def book(**sheets):
    workbook = openpyxl.Workbook()
    workbook.remove(workbook.active)
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(saved := io.BytesIO())
    return saved.getvalue()


def dbf(fields, records, version=3, language=0, deleted=()):
    """Each field is a name, a type and a width, and each record its cells' bytes."""
    described = b"".join(
        struct.pack("<11sc4xH14x", name.encode(), kind.encode(), width) for name, kind, width in fields
    )
    described += b"\r" + bytes(263 if version == 0x30 else 0)
    widths = [width for _, _, width in fields]
    header = struct.pack(
        "<4BLHH17xB2x", version, 124, 1, 31, len(records), 32 + len(described), 1 + sum(widths), language
    )
    body = (
        (b"*" if number in deleted else b" ") + b"".join(map(bytes.ljust, record, widths))
        for number, record in enumerate(records, 1)
    )
    return header + described + b"".join(body) + b"\x1a"
