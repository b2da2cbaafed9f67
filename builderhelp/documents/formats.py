"""Word, HTML and plain text as pages. They have none of their own, so long ones are cut at paragraphs."""

import io
import re
import zipfile
from collections.abc import Iterator
from html.parser import HTMLParser
from xml.etree.ElementTree import Element, fromstring

from charset_normalizer import from_bytes

from builderhelp.documents.extract import DAMAGED, LOCKED, MAX_CHARACTERS, TOO_LONG, Unreadable

PAGE_CHARACTERS = 3500
PAGE_BREAK = "\f"

_MAX_MARKUP_BYTES = 100_000_000
_OFFICE_CONTAINER = b"\xd0\xcf\x11\xe0"


def pages_of(text: str) -> list[str]:
    if len(text) > MAX_CHARACTERS:
        raise Unreadable(TOO_LONG)
    pages = []
    for part in filter(str.strip, text.split(PAGE_BREAK)):
        start = 0
        while len(part) - start > PAGE_CHARACTERS:
            earliest, latest = start + PAGE_CHARACTERS // 2, start + PAGE_CHARACTERS
            cuts = (part.rfind(mark, earliest, latest) + 1 for mark in ("\n#", "\n\n", "\n", " "))
            end = next(filter(None, cuts), latest)
            pages.append(part[start:end])
            start = end
        pages.append(part[start:])
    return pages


def plain_text(body: bytes) -> str:
    decoded = from_bytes(body, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1).best()
    if decoded is None or "\0" in str(decoded):
        raise Unreadable(DAMAGED)
    return str(decoded).replace("\r\n", "\n")


class _Html(HTMLParser):
    _UNSEEN = frozenset({"script", "style", "template"})
    _BLOCK = re.compile(r"p|div|br|hr|li|d[td]|tr|h[1-6]|title|table|section|article|blockquote|pre|caption")

    def __init__(self) -> None:
        super().__init__()
        self.parts: list[str] = []
        self._unseen = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._unseen += tag in self._UNSEEN
        if self._BLOCK.fullmatch(tag):
            self.parts.append("\n")
        elif tag in ("td", "th"):
            self.parts.append(" | ")

    def handle_endtag(self, tag: str) -> None:
        self._unseen = max(0, self._unseen - (tag in self._UNSEEN))
        if tag != "tr" and self._BLOCK.fullmatch(tag):
            self.parts.append("\n")

    def handle_data(self, data: str) -> None:
        if not self._unseen:
            self.parts.append(re.sub(r"\s+", " ", data))


def html_text(body: bytes) -> str:
    parser = _Html()
    parser.feed(plain_text(body))
    parser.close()
    return "".join(parser.parts)


_WORD_PARTS = re.compile(r"word/(document\d*|footnotes|endnotes)\.xml")
_LARGE_PICTURE = 25 * 914_400**2  # 25 square inches, in Word's units: more than a logo or a diagram
_MARKS = {"tab": " ", "cr": "\n", "noBreakHyphen": "-", "lastRenderedPageBreak": PAGE_BREAK}
# Settings, text that a tracked change took out, and the second copy of a text box.
_NOT_SHOWN = frozenset({"pPr", "rPr", "del", "moveFrom", "Fallback"})


def word_text(body: bytes) -> tuple[str, bool]:
    """As it reads once tracked changes are accepted, and whether what was pasted in may say more."""
    if body.startswith(_OFFICE_CONTAINER):
        raise Unreadable(LOCKED if "EncryptedPackage".encode("utf-16-le") in body else DAMAGED)
    with zipfile.ZipFile(io.BytesIO(body)) as archive:
        parts = [archive.getinfo(name) for name in sorted(archive.namelist()) if _WORD_PARTS.fullmatch(name)]
        if not parts:
            raise Unreadable(DAMAGED)
        if sum(part.file_size for part in parts) > _MAX_MARKUP_BYTES:
            raise Unreadable(TOO_LONG)
        roots = [fromstring(archive.read(part)) for part in parts]
    return "\n".join("".join(_runs(root)) for root in roots), any(map(_has_inserts, roots))


def _has_inserts(root: Element) -> bool:
    if any(root.find(f".//{{*}}{tag}") is not None for tag in ("altChunk", "OLEObject")):
        return True
    sizes = root.iterfind(".//{*}pic/{*}spPr/{*}xfrm/{*}ext")
    return any(int(one.get("cx", 0)) * int(one.get("cy", 0)) > _LARGE_PICTURE for one in sizes)


def _runs(element: Element) -> Iterator[str]:
    tag = element.tag.rpartition("}")[2]
    if tag == "t":
        yield element.text or ""
    elif tag == "br":
        yield PAGE_BREAK if "page" in element.attrib.values() else "\n"
    elif tag in _MARKS:
        yield _MARKS[tag]
    elif tag == "tc":
        yield "".join(text for child in element for text in _runs(child)).replace("\n", " ") + "| "
    elif tag not in _NOT_SHOWN and not (tag == "r" and _is_hidden(element)):
        for child in element:
            yield from _runs(child)
        if tag in ("p", "tr"):
            yield "\n"


def _is_hidden(run: Element) -> bool:
    mark = run.find("{*}rPr/{*}vanish")
    return mark is not None and {"0", "false", "off"}.isdisjoint(mark.attrib.values())
