"""A backup's file: a zip of a site's folder, with the store as SQLite files, from either database."""

import re
import shutil
import zipfile
import zlib
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

import msgspec
from msgspec import Struct

from builderhelp import __version__
from builderhelp.api.errors import SiteError
from builderhelp.cli.private_files import private_file
from builderhelp.loading.settings import SETTINGS_FILE
from builderhelp.loading.site import SECRET_FILE
from builderhelp.store.opening import ACTIVITY_FILE, RECORDS_FILE

FORMAT = 1
MAX_FILES = 10_000
FOLDERS = ("sources", "policies", "plugins")
STORE = (f"data/{RECORDS_FILE}", f"data/{ACTIVITY_FILE}")
SECRET = f"data/{SECRET_FILE}"

_MANIFEST = "backup.json"
_MAX_MANIFEST_BYTES = 8 << 20
_IN_FOLDERS = re.compile(rf"({'|'.join(FOLDERS)})(/(?!__pycache__/)[^./\\][^/\\]*)+")

Contents = Mapping[str, Path | bytes]  # by path within the site


class _Versioned(Struct, frozen=True):
    format: int


class Manifest(_Versioned, frozen=True):
    version: str
    made_at: datetime
    files: list[str]


def _belongs(name: str) -> bool:
    return name in (SETTINGS_FILE, SECRET, *STORE) or bool(name.isprintable() and _IN_FOLDERS.fullmatch(name))


def site_files(folder: Path) -> dict[str, Path]:
    """All that a backup takes from outside data/."""
    paths = [folder / SETTINGS_FILE, *(path for name in FOLDERS for path in (folder / name).rglob("*"))]
    named = {path.relative_to(folder).as_posix(): path for path in sorted(paths)}
    return {name: path for name, path in named.items() if _belongs(name) and path.is_file()}


def pack(file: Path, contents: Contents) -> None:
    if len(contents) > MAX_FILES:
        raise SiteError(f"A backup holds up to {MAX_FILES:,} files. Move data out of {', '.join(FOLDERS)}.")
    manifest = msgspec.json.encode(
        Manifest(FORMAT, __version__, datetime.now(UTC).replace(microsecond=0), list(contents))
    )
    with (
        private_file(file) as stream,
        zipfile.ZipFile(
            stream, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive,
    ):
        for name, content in {_MANIFEST: manifest, **contents}.items():
            if isinstance(content, Path):
                archive.write(content, name)
            else:
                archive.writestr(name, content)


def unpack(file: Path, folder: Path) -> Manifest:
    """Into an empty folder, as plain files. Each is checked against its checksum."""
    with file.open("rb") as stream:
        try:
            with zipfile.ZipFile(stream) as archive:
                manifest = _checked_manifest(archive, shutil.disk_usage(folder).free)
                for name in manifest.files:
                    archive.extract(name, folder)
                return manifest
        # All that zipfile raises for bad bytes, such as a wrong offset or an unknown compression.
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
            raise SiteError(f"It is damaged, or cannot be unpacked: {error}.") from None


def _checked_manifest(archive: zipfile.ZipFile, room: int) -> Manifest:
    members = archive.infolist()
    names = [member.filename for member in members]
    if _MANIFEST not in names or archive.getinfo(_MANIFEST).file_size > _MAX_MANIFEST_BYTES:
        raise SiteError("It was not made by `builderhelp backup`.")
    # The other methods unpack without bound, whatever size the archive states.
    if any(member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for member in members):
        raise SiteError("It is not compressed as a backup is.")
    with archive.open(_MANIFEST) as stream:
        text = stream.read(_MAX_MANIFEST_BYTES)
    if msgspec.json.decode(text, type=_Versioned).format > FORMAT:
        raise SiteError("It was made by a newer BuilderHelp. Upgrade BuilderHelp.")
    manifest = msgspec.json.decode(text, type=Manifest)
    names.remove(_MANIFEST)
    if stranger := next((name for name in names if not _belongs(name)), None):
        raise SiteError(f"It holds {stranger[:100]!r}, which is no part of a site.")
    if len(names) > MAX_FILES or sorted(names) != sorted(set(manifest.files)):
        raise SiteError("Its files are not those that it lists.")
    if missing := {SETTINGS_FILE, SECRET, *STORE}.difference(names):
        raise SiteError(f"It lacks {min(missing)}.")
    if (size := sum(member.file_size for member in members)) > room:
        raise SiteError(f"It unpacks to {size >> 20:,} MB, and the disk has {room >> 20:,} MB free.")
    return manifest
