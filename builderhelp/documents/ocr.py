"""Reads scans with Tesseract, where it is installed."""

import shutil
import subprocess
from itertools import groupby
from statistics import median

from builderhelp.documents.extract import DAMAGED, Unreadable

# Tesseract takes anything else for a list of files and URLs to read.
_SIGNATURES = (b"\x89PNG\r\n\x1a\n", b"\xff\xd8\xff", b"II*\0", b"MM\0*")
_BLANK = b"P5 64 64 255\n" + b"\xff" * 64 * 64
_SURE = 50  # of 100
_PROSE_WORDS = 40  # a photograph yields a few doubtful words, and handwriting many


class TesseractFault(Exception):
    """It fails on any picture, as when it lacks its English data."""


def has_tesseract() -> bool:
    return shutil.which("tesseract") is not None


def check_picture(body: bytes) -> None:
    if not body.startswith(_SIGNATURES):
        raise Unreadable(DAMAGED)


def _run(picture: bytes) -> subprocess.CompletedProcess[bytes]:
    command = ("tesseract", "stdin", "stdout", "--psm", "1", "-c", "tessedit_create_tsv=1")
    return subprocess.run(command, input=picture, capture_output=True, check=False)


def read_picture(picture: bytes) -> list[str | None]:
    """The text of each of its pages, or None for one with writing that cannot be made out."""
    done = _run(picture)
    if done.returncode and (blank := _run(_BLANK)).returncode:
        said = " ".join(blank.stderr.decode(errors="replace").split())
        raise TesseractFault(f"Tesseract does not work, so scans are not read. {said}"[:500])
    rows = [line.split("\t") for line in done.stdout.decode(errors="replace").split("\n")[1:] if line]
    if done.returncode or not rows:
        return [None]
    return [_page([row for row in page if row[11].strip()]) for _, page in groupby(rows, lambda row: row[1])]


def _page(words: list[list[str]]) -> str | None:
    """Each row is a word: its line is in columns 2 to 4, its confidence in 10 and its text in 11."""
    if not words or median(float(word[10]) for word in words) < _SURE:
        return None if len(words) > _PROSE_WORDS else ""
    return "\n".join(" ".join(word[11] for word in line) for _, line in groupby(words, lambda row: row[2:5]))
