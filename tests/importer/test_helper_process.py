"""A large import shares its work with a second process."""

import asyncio
import json
import os
import signal

import pytest

from builderhelp.api.errors import SiteError
from builderhelp.engine.limits import Limits
from builderhelp.importer.helper_process import open_helper
from builderhelp.importer.options import ImportOptions
from builderhelp.importer.pipeline import import_file
from builderhelp.importer.summary import import_summary
from builderhelp.site.folder import Site
from builderhelp.site.open_site import open_site


@pytest.fixture(autouse=True)
def two_cores(monkeypatch):
    monkeypatch.setattr(os, "cpu_count", lambda: 2)


def test_an_import_gives_the_same_rows_report_and_search_with_a_second_process(site):
    rows = [
        {
            "parcel": number * 7 % 3000,
            "address": f"{number * 7 % 3000} Heron Way",
            "sold": f"{1 + number % 12}/{13 + number % 15}/2020",
            "paid": "ask" if number == 8765 else f"${number}.50",
        }
        for number in range(9000)
    ]
    office = site.agent("admin")

    file = site.folder / "rows.json"
    file.write_text(json.dumps(rows))

    async def run(place, limits):
        options = ImportOptions(
            files=(str(file),),
            name=place,
            jurisdiction=place,
            parcel=("parcel",),
            scope="selections:read",
            rows="parcel",
        )
        async with open_site(Site(site.folder, site.environment, limits)) as opened:
            return "\n".join(import_summary(await import_file(opened, options)))

    def imported(place, **limits):
        report = asyncio.run(run(place, Limits(**limits)))
        site.settle()
        served = [office.call(f"get_{place}", parcel_id=f"{place}:{one}")["rows"] for one in (1, 1355, 2999)]
        found = office.call("find_parcels", query="2999 heron way")["parcels"]
        assert f"{place}:2999" in [match["parcel_id"] for match in found]
        return report.replace(place, "PLACE"), served

    alone = imported("north")
    assert imported("south", helper_process_bytes=0) == alone
    assert "ask" in alone[0] and "8766" in alone[0].replace(",", "")


def test_results_come_in_order_however_large_and_a_failure_is_raised_here():
    with open_helper(True) as second:
        items = [str(number) * 400_000 for number in range(30)]
        assert list(second.map(str.encode, items)) == [(item, item.encode()) for item in items]
        with pytest.raises(ValueError, match="invalid literal"):
            list(second.map(int, ["1", "one"]))


def test_a_second_process_that_is_killed_ends_the_import_with_a_cause():
    with pytest.raises(SiteError, match="second process was stopped"), open_helper(True) as second:
        list(second.map(signal.raise_signal, [signal.SIGKILL]))
