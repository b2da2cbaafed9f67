import shutil
import socket

import pytest

from builderhelp.testing import ScratchSite
from tests.trust.filling import fill

SQLITE = {"BUILDERHELP_DATABASE_URL": ""}


@pytest.fixture(scope="session")
def filled_folder(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("filled") / "site", SQLITE) as site:
        fill(site)
    return site.folder


@pytest.fixture
def filled(filled_folder, tmp_path):
    """A copy of that site, on SQLite, whose server has not started."""
    with ScratchSite(shutil.copytree(filled_folder, tmp_path / "site")) as site:
        yield site


@pytest.fixture(params=["sqlite", pytest.param("postgres", marks=pytest.mark.slow)])
def on_either(request, filled):
    if request.param == "postgres":
        url = request.getfixturevalue("postgres_url")
        filled.run("store", "move", url)
        settings = filled.folder / "builderhelp.toml"
        settings.write_text(f'database_url = "{url}"\n{settings.read_text()}')
        for file in (filled.folder / "data").glob("*.db*"):
            file.unlink()
    return filled


@pytest.fixture
def closed_port():
    """Ours, and it refuses every connection."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]
