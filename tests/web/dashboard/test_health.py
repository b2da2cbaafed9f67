import pytest

from builderhelp.testing import CommandFailed
from tests.admin.test_report import LEAKY


def test_it_shows_incidents_verdicts_and_sources(office, admin):
    office.write("plugins/leaky.py", LEAKY)
    office.write("sources/odd.toml", 'driver = "none"')
    for role in ("office", "finance"):
        office.agent(role).request("resources/read", uri="test://same")
    text = admin.text_of(admin.get("/admin/health"))
    assert "test://same it differed between callers" in text
    assert "private claimed public, and found to depend on the caller 1" in text
    assert "paint ok import test 2 rows" in text and "odd broken" in text
    assert "Cross-user contamination missed 1" in admin.text_of(admin.get("/admin/figures"))


def test_it_shows_how_the_last_refresh_went(site, sign_in):
    site.add_rows("lots", [{"parcel": "1"}])
    (site.folder.parent / "lots.csv").unlink()
    with pytest.raises(CommandFailed):
        site.run("refresh")
    admin = sign_in(site, "al", "admin")
    text = admin.text_of(admin.get("/admin/health"))
    assert "1 failed." in text and "lots failed" in text
