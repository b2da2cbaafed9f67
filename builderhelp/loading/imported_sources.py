"""Sources whose rows an import put in the store."""

from collections.abc import Collection

from msgspec import Struct

from builderhelp.access.fields import FieldKind
from builderhelp.api.ids import JOB
from builderhelp.engine.sources import Source, Stored
from builderhelp.loading.source_file import (
    SourceDefinition,
    SourceFile,
    describe_source,
    read_source_file,
    source_path,
)
from builderhelp.loading.toml_file import TomlFile
from builderhelp.store.imports import ImportedSource

IMPORT_DRIVER = "import"


class Upload(Struct, frozen=True, forbid_unknown_fields=True):
    """How one jurisdiction's file was read."""

    parcel: list[str] = []
    id_rules: list[str] = []


class ImportKeys(Struct, frozen=True):
    revision: int = 0  # counts imports, and so ties the file to the rows that it describes
    imports: dict[str, Upload] = {}


def import_keys(source: SourceFile) -> ImportKeys:
    return source.file.convert(source.driver_keys, ImportKeys, other_keys=SourceDefinition.__struct_fields__)


def governing_file(
    on_disk: SourceFile | None, imported: ImportedSource, is_shared: bool
) -> SourceFile | None:
    """The file, hand edits and all, if it was written for the live rows; else the copy published with them.

    So new rows never meet old labels. Deleting the file removes the source, unless replicas share the store.
    """
    if on_disk is not None and on_disk.definition.driver != IMPORT_DRIVER:
        return on_disk
    if on_disk is None and not is_shared:
        return None
    published = read_source_file(TomlFile(source_path(imported.name), imported.definition))
    if on_disk is not None and import_keys(on_disk).revision == import_keys(published).revision:
        return on_disk
    return published


def imported_source_parts(
    source: SourceFile, imported: ImportedSource | None, labels: Collection[str]
) -> list[Source]:
    """One source for each jurisdiction that has rows."""
    keys = import_keys(source)
    generations = imported.generations if imported else ()
    anywhere: dict[str, FieldKind] = {name: kind for one in generations for name, kind in one.kinds.items()}
    return [
        describe_source(
            source,
            Stored(generation.id, generation.imported_at),
            labels,
            jurisdictions=[generation.jurisdiction, *([JOB] if generation.has_jobs else [])],
            keyed_on_customer=not generation.jurisdiction,
            kinds={**anywhere, **generation.kinds},
            id_rules=keys.imports[generation.jurisdiction].id_rules
            if generation.jurisdiction in keys.imports
            else None,
        )
        for generation in generations
    ]
