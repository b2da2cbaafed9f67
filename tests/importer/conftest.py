import json
import textwrap

import pytest


@pytest.fixture
def load(site, tmp_path):
    """Imports some CSV, and returns the report. The first import of a name gets the usual options."""

    def load(name, text, *options, again=False):
        file = tmp_path / f"{name}.csv"
        file.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        usual = () if again else ("--jurisdiction", "county", "--parcel", "Parcel")
        return json.loads(site.run("import", file, "--as", name, *usual, *options, "--json"))

    return load


@pytest.fixture
def column(site):
    """One field of each row that an admin, or some other agent, is served for a parcel."""

    def column(name, parcel, field, agent=None):
        section = (agent or site.agent("admin")).call(f"get_{name}", parcel_id=parcel)
        return [row.get(field) for row in section["rows"]]

    return column
