"""Which text of an imported source's file governs, so that an older one shows nothing that a newer hides."""

from collections.abc import Callable, Mapping
from typing import Any

from builderhelp.api import field_name
from builderhelp.sources.definition import SourceFile, read_source_file, source_path
from builderhelp.store.records.definitions import Term, access_terms, digest_of, digest_of_term
from builderhelp.store.records.imports import ImportedSource
from builderhelp.values.toml_file import TomlFile


def governing_file(
    on_disk: SourceFile | None, imported: ImportedSource, is_shared: bool
) -> SourceFile | None:
    """The file, hand edits and all, if it was written for the live rows; else the copy published with them.

    So new rows never meet old labels. Deleting the file removes the source, unless replicas share the store.
    There, a file may also be a copy from before another replica's edit, and must not undo it.
    """
    if on_disk is not None and not on_disk.is_import:
        return on_disk
    if on_disk is None and not is_shared:
        return None
    published = read_source_file(TomlFile(source_path(imported.name), imported.definition))
    if on_disk is None or (is_shared and digest_of(on_disk.file.text) in imported.superseded):
        return published
    revision = published.definition.revision
    if on_disk.definition.revision != revision:
        return keeping_labels(published, on_disk)

    hidden = set(map(field_name, published.hiding_labels))  # to take "open" away hides, and so always holds

    def may_be_inherited(term: Term, value: object) -> bool:
        """Nothing says which copy was edited, so it may be any that the store has held."""
        lacks_label = term[0] == "labels" and value is None and term[1] in hidden
        return lacks_label or digest_of_term(revision, term, value) in imported.superseded

    return rebased(on_disk, published, may_be_inherited) if is_shared else on_disk


def newly_hidden(source: SourceFile, other: SourceFile) -> dict[str, str]:
    """The labels that `other` has on columns which `source` serves with none."""
    shown = set(map(field_name, source.definition.fields)) - set(map(field_name, source.hiding_labels))
    return {column: label for column, label in other.hiding_labels.items() if field_name(column) in shown}


def keeping_labels(source: SourceFile, other: SourceFile) -> SourceFile:
    """Whoever labels a column means to hide it, even where the rest of their text does not hold."""
    kept = newly_hidden(source, other)
    return _with_terms(source, {("labels", field_name(column)): label for column, label in kept.items()})


def rebased(edit: SourceFile, published: SourceFile, is_inherited: Callable[[Term, Any], bool]) -> SourceFile:
    """The edit, with the published terms in place of those that it has only from an old copy."""
    own, theirs = access_terms(edit.file.data), access_terms(published.file.data)
    missed = {
        term: theirs.get(term)
        for term in own | theirs
        if own.get(term) != theirs.get(term) and is_inherited(term, own.get(term))
    }
    return keeping_labels(_with_terms(edit, missed), edit)


def _with_terms(source: SourceFile, terms: Mapping[Term, Any]) -> SourceFile:
    if not terms:
        return source
    import tomlkit  # few workers ever need it

    document: Any = tomlkit.parse(source.file.text)
    for (key, field), value in terms.items():
        if key == "fields":  # one is taken out, but never put in
            for column in source.definition.fields:
                if field_name(column) == field:
                    document[key].remove(column)
            continue
        table = document.setdefault(key, {}) if field else document
        name = next((column for column in table if field_name(column) == field), field or key)
        if value is None:
            del table[name]
        else:
            table[name] = value
    return read_source_file(TomlFile(source.file.path, tomlkit.dumps(document)))
