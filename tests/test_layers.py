import ast
from pathlib import Path

import pytest

PLUGINS = Path(__file__).parent.parent / "plugins"


def imported_modules(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.level == 0:
            yield node.module


@pytest.mark.parametrize(
    "path", sorted(PLUGINS.rglob("*.py")), ids=lambda path: str(path.relative_to(PLUGINS))
)
def test_built_in_plugins_use_the_public_api_alone(path):
    inner = [name for name in imported_modules(path) if name.startswith("builderhelp.")]
    assert [name for name in inner if not name.startswith("builderhelp.plugins")] == []
