"""Carries a hand edit of an imported source's file from one replica to the others, through the store."""

import structlog

from builderhelp.loading.assembling import Assembly, Parts
from builderhelp.loading.imported_sources import IMPORT_DRIVER, import_keys
from builderhelp.loading.source_file import read_source_file, source_path
from builderhelp.loading.toml_file import TomlFile
from builderhelp.store.database import Database
from builderhelp.store.definitions import publish_edit

log = structlog.get_logger()


async def share_edits(database: Database, assembly: Assembly, before: Parts) -> None:
    """`before` is what this worker last loaded, which is nothing at its start."""
    if not database.is_shared:
        return
    for name, imported in assembly.state.imported.items():
        path, governing = source_path(name), assembly.source_files.get(name)
        text = assembly.parts.get(path)
        if governing is None or governing.definition.driver != IMPORT_DRIVER:
            continue
        if not isinstance(text, str) or text == imported.definition:
            continue
        revision = import_keys(read_source_file(TomlFile(path, text))).revision
        # An earlier text is an old copy, unless it was saved just now: then someone has gone back to it.
        is_saved_now = before.get(path, text) != text and revision == import_keys(governing).revision
        if governing.file.text == text or is_saved_now:
            await publish_edit(database, name, imported.definition, text)
            log.info("edit shared with the other replicas", file=path)
        elif before.get(path) != text:
            log.warning("file is out of date, and not in force; run `builderhelp store pull`", file=path)
