import subprocess
import sys

PROGRAM = """
import sys
import builderhelp.web.server

print(sorted({"rich", "sqlalchemy.orm", "yaml.loader", "jinja2", "httpx2", "pydantic"} & sys.modules.keys()))

import rich.console
from yaml.cyaml import CSafeLoader
import yaml
from sqlalchemy.ext.asyncio import AsyncSession
print(AsyncSession.__name__, yaml.safe_load("a: 1"), hasattr(yaml, "nothing"))
"""


def test_a_worker_loads_no_unused_library_and_a_plugin_can_still_use_each():
    printed = subprocess.run(
        [sys.executable, "-c", PROGRAM], capture_output=True, text=True, check=True
    ).stdout
    assert printed.splitlines() == ["[]", "AsyncSession {'a': 1} False"]
