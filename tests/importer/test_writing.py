"""Imports that overlap, fail or are killed, on both stores."""

import asyncio
import json
import subprocess
import sys
from datetime import date

import pytest
from sqlalchemy import text

from builderhelp.api.errors import SiteError
from builderhelp.importer.options import ImportOptions
from builderhelp.importer.pipeline import import_file
from builderhelp.importer.undo import undo_import
from builderhelp.importer.writing import KeyedRow, import_rows
from builderhelp.site.folder import Site, create_site
from builderhelp.site.open_site import open_site
from builderhelp.sources.definition import parse_source
from builderhelp.store.backends import sqlite
from builderhelp.store.records import aliases, imported_keys, imports
from builderhelp.testing import CommandFailed

KILLED = """
import asyncio, os, sys
from pathlib import Path
from builderhelp.importer.options import ImportOptions
from builderhelp.importer.pipeline import import_file
from builderhelp.site.open_site import open_site
from builderhelp.site.folder import find_site

async def main():
    async with open_site(find_site(Path(sys.argv[1]))) as site:
        options = ImportOptions(files=(str(Path(sys.argv[2])),), name="notes")
        await import_file(site, options, lambda stage, done: stage == "Storing" and os._exit(9))

asyncio.run(main())
"""


@pytest.fixture(params=["sqlite", "postgresql"])
def folder(request, tmp_path):
    url = request.getfixturevalue("postgres_url") if request.param == "postgresql" else None
    return Site(create_site(tmp_path / "site").folder, {"BUILDERHELP_DATABASE_URL": url} if url else {})


def notes(tmp_path, *rows, jurisdiction="county", **options):
    file = tmp_path / f"{jurisdiction}.csv"
    file.write_text("\n".join(["Parcel,Note", *rows]))
    return ImportOptions(
        files=(str(file),), name="notes", jurisdiction=jurisdiction, parcel=("Parcel",), **options
    )


async def stored(site):
    """Each generation's state, and the keys of its blocks."""
    async with site.store.records.reading() as connection:
        blocks = (await connection.execute(text("SELECT generation, key FROM blocks ORDER BY key"))).all()
        states = dict((await connection.execute(text("SELECT id, state FROM generations ORDER BY id"))).all())
    assert {generation for generation, _ in blocks} <= set(states)
    return [(state, [key for generation, key in blocks if generation == id]) for id, state in states.items()]


async def test_two_imports_at_once_both_land(folder, tmp_path):
    async with open_site(folder) as one, open_site(folder) as other:
        await asyncio.gather(
            import_file(one, notes(tmp_path, "1,a", jurisdiction="king")),
            import_file(other, notes(tmp_path, "1,b", jurisdiction="pierce")),
        )
        assert sorted(await stored(one)) == [("live", ["king:1"]), ("live", ["pierce:1"])]
    assert set(parse_source("notes", folder.read("sources/notes.toml")).definition.imports) == {
        "king",
        "pierce",
    }


async def test_an_import_overtaken_from_another_machine_publishes_nothing(folder, tmp_path):
    async with open_site(folder) as site:
        await import_file(site, notes(tmp_path, "1,a"))
        late = imports.Publication(
            source="notes", definition="", written=[], found=None, definition_before=None
        )
        with pytest.raises(SiteError, match="finished meanwhile"):
            await imports.publish(site.store.records, late, 0)
        assert await stored(site) == [("live", ["county:1"])]


async def test_a_hand_edit_during_an_import_is_not_lost_and_its_rows_are_cleared(folder, tmp_path):
    path = folder.folder / "sources/notes.toml"
    async with open_site(folder) as site:
        await import_file(site, notes(tmp_path, "1,a"))
        edited = f"# mine\n{path.read_text()}"
        with pytest.raises(SiteError, match="edited meanwhile"):
            await import_file(
                site, notes(tmp_path, "2,b", scope="x:read"), lambda *_: path.write_text(edited)
            )
        assert (await stored(site), path.read_text()) == ([("live", ["county:1"])], edited)


async def test_a_killed_import_leaves_the_old_rows_and_the_next_clears_up(tmp_path):
    folder = create_site(tmp_path / "site")
    async with open_site(folder) as site:
        await import_file(site, notes(tmp_path, "1,a"))
        command = [sys.executable, "-c", KILLED, folder.folder, notes(tmp_path, "2,b").files[0]]
        assert subprocess.run(command, check=False).returncode == 9
        assert await stored(site) == [("live", ["county:1"]), ("writing", ["county:2"])]
        await import_file(site, notes(tmp_path, "3,c"))
        assert await stored(site) == [("previous", ["county:1"]), ("live", ["county:3"])]


async def test_only_the_rows_that_an_undo_needs_are_kept(folder, tmp_path):
    now = 0
    async with open_site(folder, clock=lambda: now) as site:
        for parcel in "1234":
            now += 100
            await import_file(site, notes(tmp_path, f"{parcel},a"))
        assert await stored(site) == [("previous", ["county:3"]), ("live", ["county:4"])]
        await aliases.rename(site.store.records, "county:3", "city:9", date(2024, 1, 1))
        await undo_import(site, "notes")
        assert await stored(site) == [("live", ["city:9"]), ("retired", ["county:4"])]


async def test_a_parcel_whose_rows_span_chunks_is_counted_once_and_keeps_them_all(folder, tmp_path):
    rows = [f"{parcel},a" for parcel in range(1, 401)] + ["5,b"] * 7000
    async with open_site(folder) as site:
        await import_file(
            site,
            ImportOptions(
                files=notes(tmp_path, "5,a").files, name="lots", jurisdiction="county", parcel=("Parcel",)
            ),
        )
        (joins,) = (await import_file(site, notes(tmp_path, *rows))).joins
        assert (joins.ids, joins.joined_ids, joins.joined_rows) == (400, 1, 7001)
        await site.loader.load()
        blocks = await site.services.records.blocks(site.snapshot.parcel_generations[1:], "county:5")
        assert sum(bytes(body).count(b"note") for _, _, body in blocks) == 7001


async def test_typed_rows_are_copied_under_a_live_sources_name_and_an_empty_copy_is_refused(folder):
    source = parse_source("permits", 'driver = "arcgis"\njurisdiction = "county"\nparcel = "PIN"')

    async def batches(*days):
        yield [KeyedRow("county:1", None, {"issued": day}, day) for day in days]

    async with open_site(folder) as site:
        assert await import_rows(site, source, batches("2023-01-01", "2024-01-01")) == 2
        with pytest.raises(SiteError, match="no rows"):
            await import_rows(site, source, batches())
        (generation,) = (await imports.read_imported_sources(site.store.records))["permits"].generations
        ((_, _, body),) = await site.services.records.blocks((generation.id,), "county:1")
        assert json.loads(body) == [{"issued": "2024-01-01"}, {"issued": "2023-01-01"}]


async def test_on_postgresql_an_imports_check_of_its_ids_seeks_each_one(tmp_path, postgres_url):
    folder = Site(create_site(tmp_path / "site").folder, {"BUILDERHELP_DATABASE_URL": postgres_url})
    async with open_site(folder) as site:
        await import_file(site, notes(tmp_path, *(f"{number},a" for number in range(1, 2000))))
        database, keys = site.store.records, [f"county:{number}" for number in range(1990, 2502)]
        assert len(await imported_keys.held(database, [1, 2], keys)) == 10

        sql, _ = database.prepare(imported_keys._firsts(2, 512))
        plan = [line for (line,) in await database.few(f"EXPLAIN {sql}", 1, 2, *keys)]
    assert any("Index Cond" in line and "key =" in line and "generation =" in line for line in plan), plan


@pytest.mark.sqlite_only
def test_a_full_store_is_not_blamed_on_the_temporary_folder(site, monkeypatch):
    monkeypatch.setattr(sqlite, "_PRAGMAS", (*sqlite._PRAGMAS, "max_page_count = 100"))
    with pytest.raises(CommandFailed, match="The store failed: database or disk is full"):
        site.add_rows("notes", [{"parcel": number, "note": "y" * 2000} for number in range(1, 1000)])
