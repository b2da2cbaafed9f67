"""Two texts of one source's file made into one, so that the older shows nothing that the newer hides."""

from collections.abc import Callable, Mapping
from typing import Any

from builderhelp.api.ids import field_name
from builderhelp.sources.definition import SourceFile, read_source_file
from builderhelp.store.records.definitions import Term, access_terms
from builderhelp.values.toml_file import TomlFile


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
