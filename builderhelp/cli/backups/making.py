"""Takes a backup of a site that may be serving."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

from builderhelp.api.errors import SiteError
from builderhelp.cli.backups import archive
from builderhelp.importing.turns import turn_to_import
from builderhelp.loading.imported_sources import governing_file
from builderhelp.loading.site import Site
from builderhelp.loading.source_file import read_source_file, source_path
from builderhelp.loading.toml_file import TomlFile
from builderhelp.store.copies import copy_store
from builderhelp.store.definitions import digest_of
from builderhelp.store.imports import ImportedSource, read_imported_sources
from builderhelp.store.opening import RECORDS_FILE
from builderhelp.store.sqlite import SqliteDatabase

BACKUPS_FOLDER = "backups"  # in data/, which is private and which git ignores


def usual_file(site: Site, kind: str) -> Path:
    (site.data / BACKUPS_FOLDER).mkdir(parents=True, exist_ok=True, mode=0o700)
    return site.data / BACKUPS_FOLDER / f"{kind}-{datetime.now(UTC):%Y%m%d-%H%M%S-%f}.zip"


@contextmanager
def workbench(site: Site) -> Iterator[Path]:
    """For one who has the turn to import. Its name is fixed, so what a killed command left is cleared."""
    folder = site.data / "copying"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "data").mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder)


async def back_up(site: Site, file: Path) -> None:
    # An import changes a source's file and its rows together, so none may run between the two copies.
    async with site.open_store() as store, turn_to_import(site):
        with workbench(site) as bench:
            await copy_store(store, bench / "data")
            contents: dict[str, Path | bytes] = {**archive.site_files(site.folder)}
            if store.records.is_shared:
                contents |= await definitions_elsewhere(site, bench / "data")
            contents |= {name: bench / name for name in archive.STORE}
            archive.pack(file, contents | {archive.SECRET: site.secret() or b""})


async def definitions_elsewhere(site: Site, copy: Path) -> dict[str, bytes]:
    """The sources that other replicas imported or edited, whose files here are missing or out of date."""
    database = SqliteDatabase(copy / RECORDS_FILE)
    try:
        imported = await read_imported_sources(database)
    finally:
        await database.close()
    return {name: text for source in imported.values() for name, text in _in_force(site, source).items()}


def _in_force(site: Site, source: ImportedSource) -> dict[str, bytes]:
    """On SQLite a file holds as it is, so the backup has the text that a server would make of it here."""
    path = source_path(source.name)
    file, published = site.folder / path, {path: source.definition.encode()}
    if not file.exists():
        return published
    as_saved = {f"{path}.old": file.read_bytes()}
    try:
        text = site.read(path)
        if digest_of(text) in source.superseded:
            return published
        governing = governing_file(read_source_file(TomlFile(path, text)), source, is_shared=True)
    except SiteError:  # a slip in a file must not cost the night's backup
        return published | as_saved
    assert governing is not None
    return {} if governing.file.text == text else {path: governing.file.text.encode()} | as_saved
