"""The sites in tests/fixtures/sites, each as a released version left it."""

import json
import tarfile
from pathlib import Path

import pytest
from click.testing import CliRunner

from builderhelp import __version__
from builderhelp.cli.main import main
from builderhelp.testing import ScratchSite
from tests.trust.filling import LEAVER, LEAVERS_EMAIL, STAYER, import_draws

SITES = Path(__file__).parents[1] / "fixtures/sites"
each_version = pytest.mark.parametrize("saved", sorted(SITES.iterdir()), ids=lambda path: path.name)


def assert_all_is_there(site, credentials):
    form = {"grant_type": "client_credentials"}
    secret = credentials["client_id"], credentials["client_secret"]
    lender = site.agent_with(
        site.http.post(f"{site.url}/oauth/token", data=form, auth=secret).json()["access_token"]
    )
    assert [one["parcel_id"] for one in lender.call("find_parcels", query="invented way")["parcels"]] == [
        "test:1",
        "test:2",
    ]
    owner = site.agent("homeowner", STAYER)
    [draw] = owner.call("get_draws", parcel_id="test:1")["rows"]
    assert (draw["memo"], draw["amount"], "our_cost" in draw) == ("Invented deck", 2000, False)
    assert "Paint the door" in str(owner.call("get_punch_list", parcel_id="test:2"))
    assert owner.call("get_notes", parcel_id="test:2")["rows"] == [{"text": "Invented note"}]
    assert LEAVERS_EMAIL in site.run("user", "list")


def test_this_version_has_left_one():
    assert (SITES / __version__).is_dir(), "Run python -m tests.fixtures.make_site"


@each_version
def test_site_opens_and_its_token_still_works(saved, tmp_path):
    with tarfile.open(saved / "site.tar.gz") as archive:
        archive.extraction_filter = getattr(tarfile, "data_filter", None)
        archive.extractall(tmp_path / "site")
    credentials = json.loads((saved / "credentials.json").read_text())
    # However old its audit records have become.
    with ScratchSite(tmp_path / "site", {"BUILDERHELP_AUDIT_RETENTION": "36500d"}) as site:
        assert_all_is_there(site, credentials)
        assert "office@example.com" in site.run("audit", "--customer", LEAVER)
        assert site.agent_with(credentials["token"]).call("get_homes", parcel_id="test:2")["rows"]
        site.run("import", "--undo", "--as", "draws")
        assert "first quote" in site.run("customer", "export", LEAVER)
        import_draws(site, "Imported by a later version")


@each_version
@pytest.mark.slow
def test_backup_restores(saved, tmp_path):
    restore = ["restore", str(saved / "backup.zip"), "--site", str(tmp_path / "site")]
    assert CliRunner().invoke(main, restore).exit_code == 0
    with ScratchSite(tmp_path / "site") as site:
        assert_all_is_there(site, json.loads((saved / "credentials.json").read_text()))
