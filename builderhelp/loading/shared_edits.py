"""Carries a hand edit of an imported source's file from one replica to the others, through the store."""

import structlog

from builderhelp.api.ids import field_name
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
            shared = _keeping_labels(path, imported.definition, before.get(path), text)
            await publish_edit(database, name, imported.definition, shared, text)
            log.info("edit shared with the other replicas", file=path)
        elif before.get(path) != text:
            log.warning("file is out of date, and not in force; run `builderhelp store pull`", file=path)


def _keeping_labels(path: str, published: str, base: object, edit: str) -> str:
    """The edit, with any label that its author never saw because their copy was out of date."""
    if not isinstance(base, str):
        return edit
    theirs, seen, own = (
        read_source_file(TomlFile(path, text)).definition for text in (published, base, edit)
    )
    served = set(map(field_name, own.fields)) - set(map(field_name, own.labels))
    unseen = {
        column: label
        for column, label in theirs.labels.items()
        if column not in seen.labels and field_name(column) in served
    }
    if not unseen:
        return edit
    import tomlkit  # few workers ever need it

    document = tomlkit.parse(edit)
    document.setdefault("labels", {}).update(unseen)
    return tomlkit.dumps(document)
