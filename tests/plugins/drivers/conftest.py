import json

import pytest
import tomlkit

from builderhelp.testing import CommandFailed, ScratchSite


class Bench:
    """One site for many tests, with no server: each writes sources/items.toml, and tries it by command."""

    def __init__(self, site):
        self.site = site

    def define(self, **keys):
        keys = {"jurisdiction": "test", "scope": "permits:read", "parcel": "PIN", **keys}
        self.site.write("sources/items.toml", tomlkit.dumps({k: v for k, v in keys.items() if v is not None}))

    def trial(self, local_id="1", **keys):
        if keys:
            self.define(**keys)
        return json.loads(self.site.run("source", "test", "items", local_id, "--json"))

    def rows(self, local_id="1", **keys):
        return self.trial(local_id, **keys)["rows"]

    def failure(self, local_id="1", **keys):
        with pytest.raises(CommandFailed) as failed:
            self.define(**keys)
            self.site.run("source", "test", "items", local_id)
        return str(failed.value)

    def health(self, **keys):
        self.define(**keys)
        (listed,) = json.loads(self.site.run("source", "list", "--json"))
        return listed


@pytest.fixture(scope="session")
def bench(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("bench") / "site") as site:
        yield Bench(site)
