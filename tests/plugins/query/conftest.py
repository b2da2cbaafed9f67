from datetime import UTC, datetime, timedelta

import pytest

from builderhelp.testing import ScratchSite


def day(days):
    return str(datetime.now(UTC).date() + timedelta(days))


def table(heading, *lines):
    return [dict(zip(heading.split("|"), line.split("|"), strict=True)) for line in lines]


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """Ann holds test:1 and Bob test:2. No one holds test:3, and test:4 is the county's alone."""
    with ScratchSite(tmp_path_factory.mktemp("street") / "site") as site:
        jobs = table(
            "parcel|lot|community|address", "1|2|Elm|1 Elm Rd", "2|14|ELM|2 Elm Rd", "3|A|Oak|3 O'Neil St"
        )
        site.add_rows("job", jobs, "--scope=property:read", "--type=lot=text")
        orders = table(
            "parcel|who|item|signed|done|price|cost",
            "1|ann|Primary bath|2026-03-01 14:30|2026-03-11|0.10|0.07",
            "1|ann|Deck|2026-03-02|2026-03-22|0.20|7001",
            "2|bob|Deck|2026-04-01||1200|900",
            f"2|bob|Fence|{day(30)}||TBD|",
        )
        typed = ["--type=signed=date", "--type=done=date", "--type=price=number", "--type=cost=number"]
        labels = ["--label=price=price", "--label=cost=cost"]
        site.add_rows("orders", orders, "--customer=who", "--scope=selections:read", *typed, *labels)
        visits = table("parcel|kind|result", "1|Frame|Failed", "1|Frame|Passed", "2|Frame|FAIL", "4|Roof|")
        site.add_rows("visits", visits, "--scope=permits:read")
        site.add_customer("ann", "test:1")
        site.add_customer("bob", "test:2")
        site.office, site.ann = site.agent("admin"), site.agent("homeowner", "ann")
        yield site
