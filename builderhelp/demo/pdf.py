"""Writes plain pages as a PDF, which saves the demo a library."""

import textwrap
import zlib
from collections.abc import Sequence

_FONT = b"<</Type/Font/Subtype/Type1/BaseFont/%b/Encoding/WinAnsiEncoding>>"
_ESCAPES = str.maketrans({"\\": "\\\\", "(": "\\(", ")": "\\)"})


def _shown(line: str) -> bytes:
    return b"(%b)'" % line.translate(_ESCAPES).encode("cp1252")


def _content(page: str, footer: str) -> bytes:
    heading, *paragraphs = page.strip().split("\n\n")
    lines = [line for paragraph in paragraphs for line in ("", *textwrap.wrap(paragraph, 88))]
    body = b"".join(map(_shown, lines))
    drawn = b"BT 72 735 Td 14 TL /H 16 Tf %b /T 11 Tf %b ET BT 72 50 Td /T 8 Tf %b ET"
    packed = zlib.compress(drawn % (_shown(heading), body, _shown(footer)))
    return b"<</Filter/FlateDecode/Length %d>>\nstream\n%b\nendstream" % (len(packed), packed)


def pdf_of(pages: Sequence[str], footer: str) -> bytes:
    """Each page is a heading and its paragraphs, apart by blank lines, and must fit 46 lines."""
    kids = b" ".join(b"%d 0 R" % (5 + 2 * number) for number in range(len(pages)))
    shared = b"/MediaBox[0 0 612 792]/Resources<</Font<</T 3 0 R/H 4 0 R>>>>"
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%b]/Count %d%b>>" % (kids, len(pages), shared),
        _FONT % b"Helvetica",
        _FONT % b"Helvetica-Bold",
    ]
    for number, page in enumerate(pages, 1):
        objects.append(b"<</Type/Page/Parent 2 0 R/Contents %d 0 R>>" % (len(objects) + 2))
        objects.append(_content(page, f"{footer} Page {number}."))
    file, table = bytearray(b"%PDF-1.4\n"), b"0000000000 65535 f \n"
    for number, body in enumerate(objects, 1):
        table += b"%010d 00000 n \n" % len(file)
        file += b"%d 0 obj\n%b\nendobj\n" % (number, body)
    size = len(objects) + 1
    end = b"xref\n0 %d\n%btrailer\n<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF\n"
    return bytes(file) + end % (size, table, size, len(file))
