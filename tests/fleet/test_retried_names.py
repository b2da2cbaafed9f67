"""The gateway knows a tool by its name alone, so every name that it sends twice must be a reader's."""

import re

import pytest

from builderhelp.testing import CommandFailed
from tests.fleet.gateway import DOCKER
from tests.mcp.wire import plugin


def test_no_writing_tool_can_have_a_name_that_the_gateway_retries(site):
    table = re.search(r"\$effect_of_tool \{(.*?)\}", (DOCKER / "nginx.conf").read_text(), re.S)[1]
    # nginx matches a plain name in either case.
    names = [
        f"{key[2:]}ticket" if key[0] == "~" else key.title() for key in re.findall(r"(\S+) +reads;", table)
    ]
    assert "get_ticket" in names
    for name in names:
        site.write(f"plugins/{name.lower()}.py", plugin(f"@tool(**OPEN)\nasync def {name}() -> str: ..."))
    with pytest.raises(CommandFailed) as refused:
        site.run("check")
    for name in names:
        assert re.search(rf"{name}.*read_only=True", str(refused.value))
