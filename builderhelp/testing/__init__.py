"""pytest fixtures for plugin authors. In conftest.py: `pytest_plugins = ["builderhelp.testing"]`."""

from collections.abc import Iterator
from pathlib import Path

import pytest

from builderhelp.testing.agents import Agent
from builderhelp.testing.sites import CommandFailed, ScratchSite

pytest.register_assert_rewrite("builderhelp.testing.contract")

__all__ = ["Agent", "CommandFailed", "ScratchSite", "site"]


@pytest.fixture
def site(tmp_path: Path) -> Iterator[ScratchSite]:
    """A new, empty site. Its server starts when first needed, and stops with the test."""
    with ScratchSite(tmp_path / "site") as scratch:
        yield scratch
