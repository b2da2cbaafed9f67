"""Packets and searches over the City of Charlottesville's records, which the project does not ship."""

import csv
import random
from collections.abc import Iterator

from benchmarks.interfaces.timing import Bench, Timing
from benchmarks.processes import run
from benchmarks.site import BUILDERHELP
from benchmarks.workloads import tool_call

_OPTIONS = (
    "--jurisdiction=charlottesville",
    "--parcel=ParcelNumber",
    "--scope=property:read",
    "--public-record",
)
_SAMPLE = 1000


def measure(bench: Bench) -> Iterator[Timing]:
    if (folder := bench.plan.real_data) is None:
        return
    for name in ("parcels", "residential", "sales"):
        file = folder / f"charlottesville_{name}.csv"
        run([BUILDERHELP, "import", file, f"--as=city_{name}", *_OPTIONS], bench.site.environment)
    bench.wait_for_tool("get_city_sales")
    with (folder / "charlottesville_parcels.csv").open(encoding="utf-8-sig", newline="") as sheet:
        addressed = [
            row for row in csv.DictReader(sheet) if row["StreetNumber"].isdigit() and row["StreetName"]
        ]
    homes = random.Random(0).choices(addressed, k=_SAMPLE)

    def time(subject: str, tool: str, argument: str, pattern: str, must_hold: str) -> Timing:
        requests = [tool_call(tool, **{argument: pattern.format_map(home)}) for home in homes]
        return bench.time(
            f"real records: {subject}",
            lambda step: bench.ask(requests[step % _SAMPLE], bench.site.staff, must_hold),
        )

    yield time("a packet", "get_owner_packet", "parcel_id", "charlottesville:{ParcelNumber}", "parcel_number")
    for subject, pattern in (
        ("an address", "{StreetNumber} {StreetName}"),
        ("an address with a town", "{StreetNumber} {StreetName}, Charlottesville VA"),
        ("a street", "{StreetName}"),
        ("an id", "{ParcelNumber}"),
    ):
        yield time(f"search for {subject}", "find_parcels", "query", pattern, "charlottesville:")
