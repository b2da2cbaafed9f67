"""Takes back a source's last import: its rows, its changes to the source's file, and the links it moved."""

from builderhelp.api import SiteError
from builderhelp.importer.report import UndoReport
from builderhelp.importer.source_file import edited, find_source, replacing, try_definition, undoing
from builderhelp.site.folder import import_lock
from builderhelp.site.open_site import OpenSite
from builderhelp.sources.definition import parse_source
from builderhelp.sources.revisions import keeping_labels, newly_hidden
from builderhelp.store.records import imports


async def undo_import(site: OpenSite, name: str) -> UndoReport:
    database = site.store.records
    async with import_lock(site.site):
        found, last = await find_source(site, name), await imports.last_import(database, name)
        if last is None or found.governing is None:
            raise SiteError(
                f'"{name}" has no import to undo. Only the last one can be undone, and only once.'
            )
        published = parse_source(name, found.imported[name].definition)
        notes: list[str] = []
        if last.definition_before is not None:
            before = parse_source(name, last.definition_before)
            kept = newly_hidden(before, published)
            notes += [f"{column} keeps its label, since undoing would show it again." for column in kept]
            wanted = keeping_labels(before, published).file.data
            text: str | None = edited(found, undoing(wanted, published.file.data, found.governing.file.data))
        else:  # the import made the file, which goes too unless someone has worked on it
            text = (
                None
                if found.governing.file.text == found.imported[name].definition
                else found.governing.file.text
            )
        with replacing(site, found, text, notes):
            await imports.withdraw(database, found.imported[name], last, text, site.services.clock())
        restored = (await imports.read_imported_sources(database)).get(name)
    return UndoReport(
        source=name,
        rows=sum(one.row_count for one in restored.generations) if restored else 0,
        moves=[move.reversed() for move in last.moves],
        visibility=try_definition(site, restored, found.imported).visibility if restored else None,
        notes=notes,
    )
