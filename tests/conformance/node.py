"""Runs the official tools that package.json pins."""

import os
import shutil
import subprocess
from pathlib import Path

import pytest

FOLDER = Path(__file__).parent
PACKAGES = FOLDER / "node_modules" / "@modelcontextprotocol"


def run_node(script, *arguments, **environment):
    """Skips the test where Node or the packages are missing."""
    node = shutil.which("node")
    version = subprocess.check_output([node, "--version"], text=True) if node else "v0"
    if int(version.lstrip("v").partition(".")[0]) < 22:
        pytest.skip("Node 22 or later is not on PATH")
    if not PACKAGES.is_dir():
        pytest.skip("`npm install` has not been run in tests/conformance")
    return subprocess.run(
        [node, script, *map(str, arguments)],
        env=os.environ | environment,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=300,
    )
