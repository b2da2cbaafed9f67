"""What is kept of a file: its pages of text, what could not be read, and the index of its words."""

import hashlib
from posixpath import splitext
from typing import Literal

from msgspec import Struct

# Raise it with any change to what a file's bytes become. Every file is then read again.
VERSION = 2

MAX_PAGES = 5_000
MAX_CHARACTERS = 10_000_000

Format = Literal["pdf", "word", "html", "text", "image"]

_FORMATS: dict[str, Format] = {
    ".pdf": "pdf",
    **dict.fromkeys((".docx", ".docm", ".dotx"), "word"),
    **dict.fromkeys((".html", ".htm", ".xhtml"), "html"),
    **dict.fromkeys((".txt", ".text", ".md", ".markdown", ".csv", ".tsv"), "text"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".tif", ".tiff"), "image"),
}

UNKNOWN_FORMAT = "Its format is not one that is read: PDF, Word (.docx), text, Markdown or HTML."
LOCKED = "It is locked with a password."
DAMAGED = "It is damaged, or is not what its name says."
TOO_LONG = f"It is too large to read: over {MAX_PAGES:,} pages or {MAX_CHARACTERS:,} characters."
PARTLY_PASTED = "Partly searched. Large pictures or other files were pasted into it, and those are not read."
STALLED = "Reading it took too much time or memory. It may be damaged."


class Unreadable(Exception):
    """Its text is the reason that a caller reads."""


def format_of(name: str) -> Format | None:
    return _FORMATS.get(splitext(name)[1].lower())


def digest_of(format: Format, body: bytes) -> str:
    """Names an extract. Only one who may read these very bytes can arrive at it."""
    return f"{VERSION}.{format}.{hashlib.sha256(body).hexdigest()}"


def is_current(digest: str) -> bool:
    return digest.startswith(f"{VERSION}.")


class WordIndex(Struct, frozen=True):
    """Arrays of 32-bit numbers. A block is a few sentences within a page."""

    blocks: bytes = b""  # for each: its page, where it starts and ends there, and its number of words
    terms: bytes = b""  # the hash of each word and pair of words, sorted
    places: bytes = b""  # the block of each of those
    contents_pages: list[int] = []  # tables of contents and indexes, which name everything and say nothing
    drops_ligatures: bool = False  # "filter" came out as "flter"


class Extract(Struct):
    """Pages count from 0 here."""

    pages: list[str] = []
    scans: list[int] = []  # pages that are pictures, and have not been through OCR
    illegible: list[int] = []  # those that OCR could not make out
    problem: str | None = None  # why there are no pages
    index: WordIndex = WordIndex()
    has_inserts: bool = False  # a Word file's large pictures and embedded files, which are not read

    @property
    def unread(self) -> str | None:
        """Why some or all of the file is not in `pages`."""
        if self.problem is not None:
            return self.problem
        if not (missing := sorted({*self.scans, *self.illegible})):
            if not any(self.pages):
                return "No text was found in it."
            return PARTLY_PASTED if self.has_inserts else None
        why = "has not been read" if self.scans else "could not be made out"
        if len(missing) == len(self.pages):
            return f"It is a scan or picture, whose text {why}."
        return f"Partly searched. These pages are scans, whose text {why}: {_ranges(missing)}."


def _ranges(pages: list[int], most: int = 8) -> str:
    runs: list[list[int]] = []
    for page in pages:
        if runs and runs[-1][1] == page:
            runs[-1][1] += 1
        else:
            runs.append([page + 1, page + 1])
    named = [str(first) if first == last else f"{first}-{last}" for first, last in runs]
    return ", ".join(named[:most]) + (" and more" if len(named) > most else "")
