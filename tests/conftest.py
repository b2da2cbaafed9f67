import os
from pathlib import Path

import pytest

pytest_plugins = ["builderhelp.testing", "tests.postgres"]


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("BUILDERHELP_REAL_DATA")
    if not folder:
        pytest.skip("BUILDERHELP_REAL_DATA does not name a folder of real public records")
    return Path(folder)


@pytest.fixture(scope="session", autouse=True)
def _store(request):
    """With BUILDERHELP_TEST_STORE=postgres, every scratch site gets a PostgreSQL database of its own."""
    if os.environ.get("BUILDERHELP_TEST_STORE") == "postgres":
        from builderhelp.testing import ScratchSite

        ScratchSite.new_database = request.getfixturevalue("postgres").new_database


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("BUILDERHELP_NO_SKIPS"):
        report.outcome, report.longrepr = "failed", f"No test may be skipped here: {report.longrepr}"
    return report
