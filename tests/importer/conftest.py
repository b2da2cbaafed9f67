import json
import textwrap

import pytest

from tests.importer.tables import JOBS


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
def take(site, tmp_path):
    """Imports some CSV with these options alone, and returns what the command prints."""

    def take(text, *options):
        file = tmp_path / f"{options[0].partition('=')[2]}.csv"
        file.write_text(textwrap.dedent(text).lstrip("\n"), encoding="utf-8")
        return site.run("import", file, *options)

    return take


@pytest.fixture
def homes(site, take):
    """A job sheet of three homes, of which the last has no parcel yet, and their buyers."""
    take(JOBS, "--template=job", "--jurisdiction=county")
    for customer, name, job in (
        ("ames", "Jo Ames", 1041),
        ("boyd", "Al Boyd", 1042),
        ("cruz", "Eva Cruz", 1043),
    ):
        site.run("customer", "add", customer, "--name", name)
        site.run("customer", "link", customer, f"job:{job}")


@pytest.fixture
def seen(site):
    """The section that a homeowner gets for a job."""
    return lambda customer, name, job: site.agent("homeowner", customer).call(
        f"get_{name}", parcel_id=f"job:{job}"
    )


@pytest.fixture
def column(site):
    """One field of each row that an admin, or some other agent, is served for a parcel."""

    def column(name, parcel, field, agent=None):
        section = (agent or site.agent("admin")).call(f"get_{name}", parcel_id=parcel)
        return [row.get(field) for row in section["rows"]]

    return column
