import pytest

from builderhelp.engine.limits import Limits
from builderhelp.testing import ScratchSite
from tests.documents.making import SOURCE


@pytest.fixture
def site(tmp_path):
    """Ann holds test:1 and Bob test:2. Its server indexes nothing by itself."""
    with ScratchSite(tmp_path / "site", limits=Limits(document_poll_seconds=3600)) as site:
        (site.folder / "files").mkdir()
        site.write("sources/documents.toml", SOURCE)
        site.add_customer("ann", "test:1")
        site.add_customer("bob", "test:2")
        yield site


@pytest.fixture
def ann(site):
    return site.agent("homeowner", "ann")
