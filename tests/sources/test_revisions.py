from builderhelp.sources.definition import read_source_file
from builderhelp.sources.revisions import governing_file
from builderhelp.store.records.imports import ImportedSource
from builderhelp.values.toml_file import TomlFile

UNLABELLED = 'driver = "import"\nrevision = 1\nfields = ["parcel", "margin", "phone"]\n[labels]\n'


def test_on_a_shared_store_a_file_may_take_away_a_label_that_shows_but_not_one_that_hides():
    imported = ImportedSource("options", UNLABELLED + 'margin = "open"\nphone = "personal"\n', ())
    edited = read_source_file(TomlFile("sources/options.toml", UNLABELLED))
    assert governing_file(edited, imported, is_shared=True).definition.labels == {"phone": "personal"}
