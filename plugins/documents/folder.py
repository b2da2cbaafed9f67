"""Listing and reading a parcel's files. No link below the root is followed, wherever it leads."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

MAX_DEPTH = 10

_UNSAFE_IN_A_NAME = re.compile(r"^\.|[%/\\]")
_NOT_A_DOCUMENT = re.compile(r"\..*|~\$.*|thumbs\.db|desktop\.ini", re.IGNORECASE | re.DOTALL)


def folder_name(text: str) -> str:
    """An id as one folder's name: `12/3` is `12%2F3`."""
    return _UNSAFE_IN_A_NAME.sub(lambda found: f"%{ord(found[0]):02X}", text)


def is_real_folder(path: Path) -> bool:
    """`path` lies under a root that has been resolved."""
    try:
        return path.resolve(strict=True) == path and path.is_dir()
    except (FileNotFoundError, NotADirectoryError, RuntimeError):  # the last is a loop of links
        return False


def _entries(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as found:
        usable = (one for one in found if one.name.isprintable() and not _NOT_A_DOCUMENT.fullmatch(one.name))
        return sorted(usable, key=lambda entry: entry.name)


def files_in(
    folder: Path, within: PurePosixPath | None = None
) -> Iterator[tuple[PurePosixPath, os.stat_result]]:
    within = within or PurePosixPath()
    for entry in _entries(folder / within):
        if entry.is_file(follow_symlinks=False):
            yield within / entry.name, entry.stat(follow_symlinks=False)
        elif entry.is_dir(follow_symlinks=False) and len(within.parts) < MAX_DEPTH:
            yield from files_in(folder, within / entry.name)


def read_file(path: Path, limit: int) -> bytes | None:
    """At most `limit` bytes, or None if it has gone, or been swapped for a link, since it was listed."""
    try:
        if path.resolve(strict=True) != path or not stat.S_ISREG((listed := path.lstat()).st_mode):
            return None
        with path.open("rb") as stream:
            is_the_same = os.path.samestat(os.fstat(stream.fileno()), listed) and path.resolve() == path
            return stream.read(limit) if is_the_same else None
    except (FileNotFoundError, NotADirectoryError, RuntimeError):
        return None
