import re
import tempfile

import pytest
from sqlalchemy import func, select

from builderhelp.store.activity.uploads import KEEP_SECONDS, upload_parts
from builderhelp.testing import ScratchSite

pytestmark = pytest.mark.slow

IMPORT = "/admin/import"
TILE = b"Parcel,Customer,Tile,Margin,Notes\n1,boyd,Slate,40,private\n"
CHOICES = {"jurisdiction": "test", "parcel": "parcel", "customer": "customer", "scope": "selections:read"}


def upload(admin, name, content=TILE):
    return admin.post(IMPORT, "upload", {"file": ("../tile.csv", content)}, name=name)


def submit(admin, page, action, **choices):
    hidden = re.findall(r'type="hidden" name="(\w+)" value="([^"]*)"', page.text)
    fields = {name: [value for its, value in hidden if its == name] for name, _ in hidden if name != "csrf"}
    return admin.post(IMPORT, action, **fields, **choices)


def waiting_parts(site):
    async def count():
        async with site.server.app.worker.site.store.activity.reading() as connection:
            return await connection.scalar(select(func.count()).select_from(upload_parts))

    return site.server.run(count())


@pytest.fixture(autouse=True)
def leaves_no_scratch_files(office, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    yield
    assert not list(scratch.iterdir())


def test_only_what_was_previewed_is_imported(office, admin):
    choices = {**CHOICES, "label:notes": "-"}
    preview = submit(admin, upload(admin, "tile"), "preview", **choices)
    assert "Margin cost shown shown hidden hidden hidden hidden" in admin.text_of(preview)
    changed = submit(admin, preview, "import", **CHOICES)
    assert "Nothing was imported" in changed.text and not (office.folder / "sources/tile.toml").exists()
    assert "Imported 1 of 1 row" in submit(admin, preview, "import", **choices).text
    [row] = office.agent("homeowner", "boyd").call("get_tile", parcel_id="1")["rows"]
    assert row["tile"] == "Slate" and not {"margin", "notes"} & set(row)
    assert waiting_parts(office) == 0 and "_tile.csv as tile" in office.run("audit")


def test_a_new_column_of_a_known_source_waits_to_be_named(office, admin):
    content = b"parcel,customer,color,cost,sheen\n1,boyd,Boyd Blue,822,Matte\n1,ames,Ames Amber,711,Flat\n"
    preview = upload(admin, "paint", content)
    assert "sheen not served hidden" in admin.text_of(preview)
    assert "sheen shown" in admin.text_of(
        submit(admin, preview, "preview", **{"label:sheen": "open"})
    ).replace("open ", "")


@pytest.mark.parametrize(("content", "fault"), [(b"%PDF-1.7", "it is a PDF"), (b"", "it is empty")])
def test_a_file_that_cannot_be_read_changes_nothing_and_is_not_kept(office, admin, content, fault):
    before = office.agent("admin").call("get_paint", parcel_id="1")
    page = upload(admin, "paint", content)
    assert page.status_code == 422 and fault in page.text and admin.value_of(page, "name") == "paint"
    assert office.agent("admin").call("get_paint", parcel_id="1") == before and waiting_parts(office) == 0


def test_a_bad_choice_or_a_stopped_import_keeps_the_form(office, limited, sign_in):
    site = limited(office, upload_import_seconds=0)
    admin, hurried = sign_in(office, "pat", "admin"), sign_in(site, "pat", None)
    page = submit(admin, upload(admin, "grout"), "preview", **CHOICES | {"jurisdiction": "St. Mary's!"})
    assert page.status_code == 422 and admin.value_of(page, "jurisdiction") == "St. Mary's!"
    page = submit(hurried, page, "preview", **CHOICES)
    assert "Stopped after" in page.text and 'value="customer" selected' in page.text
    assert "Discarded" in submit(admin, page, "discard").text and waiting_parts(office) == 0


def test_an_upload_is_its_owners_alone_and_expires(office, admin, sign_in, monkeypatch):
    page = upload(admin, "grout")
    assert "Upload it again" in submit(sign_in(office, "other", "admin"), page, "preview", **CHOICES).text
    monkeypatch.setattr(office, "seconds_ahead", KEEP_SECONDS + 1)
    assert "Upload it again" in submit(admin, page, "preview", **CHOICES).text


def test_each_step_may_meet_another_replica_on_postgresql(tmp_path, postgres_url, sign_in):
    shared = {"BUILDERHELP_DATABASE_URL": postgres_url, "BUILDERHELP_SECRET_KEY": "k" * 40}
    with ScratchSite(tmp_path / "one", shared) as one, ScratchSite(tmp_path / "two", shared) as two:
        admin = sign_in(one, "ada", "admin")
        admin.post("/admin/customers", "add", customer="boyd", parcel="test:1")
        page = upload(admin, "tile")
        admin.http.base_url = two.url
        page = submit(admin, page, "preview", **CHOICES)
        admin.http.base_url = one.url
        assert "Imported 1 of 1 row" in submit(admin, page, "import", **CHOICES).text
        assert two.agent("homeowner", "boyd").call("get_tile", parcel_id="1")["rows"][0]["tile"] == "Slate"
        two.settle()
        assert "Incidents in 1 request" in admin.get("/admin").text
        for path in ("retiring", "health", "audit?customer=boyd&since=1d", "customers?q=BO", "people"):
            assert admin.get(f"/admin/{path}").status_code == 200
