"""Sources whose rows an import put in the store."""

from collections.abc import Collection
from typing import Literal

from msgspec import Struct

from builderhelp.access.fields import FieldKind
from builderhelp.api.ids import field_name
from builderhelp.engine.catalog.source import Source, Stored
from builderhelp.sources.build import FiledIds, narrowed
from builderhelp.sources.definition import (
    SourceDefinition,
    SourceFile,
    describe_source,
    read_source_file,
    source_path,
)
from builderhelp.sources.revisions import keeping_labels, rebased
from builderhelp.store.records.definitions import Term, digest_of, digest_of_term
from builderhelp.store.records.imports import ImportedSource
from builderhelp.values.toml_file import TomlFile

IMPORT_DRIVER = "import"


class Recipe(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """How one jurisdiction's file was read."""

    parcel: list[str] = []
    id_rules: list[str] = []
    parcel_separator: str | None = None
    job: str | None = None
    via: str | None = None
    jurisdiction_column: str | None = None
    sheet: str | None = None
    dates: Literal["day-first", "month-first"] | None = None
    decimal: Literal["point", "comma"] | None = None
    newest_by: str | None = None


class ImportKeys(Struct, frozen=True):
    revision: int = 0  # counts the imports that changed the file, and so ties it to the rows it describes
    imports: dict[str, Recipe] = {}
    newest_by: str | None = None  # unless a jurisdiction names its own


def import_keys(source: SourceFile) -> ImportKeys:
    return source.file.convert(source.driver_keys, ImportKeys, other_keys=SourceDefinition.__struct_fields__)


def governing_file(
    on_disk: SourceFile | None, imported: ImportedSource, is_shared: bool
) -> SourceFile | None:
    """The file, hand edits and all, if it was written for the live rows; else the copy published with them.

    So new rows never meet old labels. Deleting the file removes the source, unless replicas share the store.
    There, a file may also be a copy from before another replica's edit, and must not undo it.
    """
    if on_disk is not None and on_disk.definition.driver != IMPORT_DRIVER:
        return on_disk
    if on_disk is None and not is_shared:
        return None
    published = read_source_file(TomlFile(source_path(imported.name), imported.definition))
    if on_disk is None or (is_shared and digest_of(on_disk.file.text) in imported.superseded):
        return published
    revision = import_keys(published).revision
    if import_keys(on_disk).revision != revision:
        return keeping_labels(published, on_disk)

    hidden = set(map(field_name, published.hiding_labels))  # to take "open" away hides, and so always holds

    def may_be_inherited(term: Term, value: object) -> bool:
        """Nothing says which copy was edited, so it may be any that the store has held."""
        lacks_label = term[0] == "labels" and value is None and term[1] in hidden
        return lacks_label or digest_of_term(revision, term, value) in imported.superseded

    return rebased(on_disk, published, may_be_inherited) if is_shared else on_disk


def sources_of_import(
    source: SourceFile, imported: ImportedSource | None, filed_ids: FiledIds, labels: Collection[str]
) -> list[Source]:
    """One source for each jurisdiction that has rows."""
    import_keys(source)  # so that a slip in them is blamed now, and not at the next import
    generations = imported.generations if imported else ()
    anywhere: dict[str, FieldKind] = {name: kind for one in generations for name, kind in one.kinds.items()}
    sources = []
    for generation in generations:
        described = describe_source(
            source,
            Stored(
                generation.id,
                generation.imported_at,
                frozenset(generation.kinds),
                frozenset(generation.fenced),
            ),
            labels,
            jurisdictions=[generation.jurisdiction, *generation.also_covers],
            keyed_on_customer=not generation.jurisdiction,
            kinds={**anywhere, **generation.kinds},
            id_rules=generation.id_rules,
        )
        sources.append(narrowed(described, generation.jurisdiction, filed_ids))
    return sources
