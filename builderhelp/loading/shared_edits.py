"""Carries a hand edit of an imported source's file from one replica to the others, through the store."""

import structlog

from builderhelp.loading.assembling import Assembly, Parts
from builderhelp.loading.imported_sources import IMPORT_DRIVER
from builderhelp.loading.merging import rebased
from builderhelp.loading.source_file import read_source_file, source_path
from builderhelp.loading.toml_file import TomlFile
from builderhelp.store.database import Database
from builderhelp.store.definitions import access_terms, publish_edit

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
        base, shared = before.get(path), governing.file.text
        if isinstance(base, str) and base != text:
            shared = _saved_over(path, base, text, imported.definition) or shared
        if shared != imported.definition:
            await publish_edit(database, name, imported.definition, shared, text)
            log.info("edit shared with the other replicas", file=path)
        if shared != text and base != text:
            log.warning("file is out of date, and not all in force; run `builderhelp store pull`", file=path)


def _saved_over(path: str, *texts: str) -> str | None:
    """With the edited copy at hand, a change is meant even where it goes back to an earlier text."""
    base, edit, published = files = [read_source_file(TomlFile(path, text)) for text in texts]
    if len({one.file.data.get("revision") for one in files}) > 1:
        return None
    seen = access_terms(base.file.data)
    return rebased(edit, published, lambda term, value: seen.get(term) == value).file.text
