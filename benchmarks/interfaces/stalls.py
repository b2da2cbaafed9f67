"""What a second client's tools/list takes while the server does something slow for a first."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing
from time import sleep

from benchmarks import BenchmarkError, answers, county_file, work
from benchmarks.interfaces import cold_disk
from benchmarks.interfaces.signing_in import person
from benchmarks.interfaces.timing import Bench, Timing, lists_during, wait_until
from benchmarks.processes import run
from benchmarks.site import BUILDERHELP
from benchmarks.workloads import tool_call

_SIGN_INS = 5
_SLOW_VIEW = """
CREATE VIEW slow AS WITH RECURSIVE counted(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM counted WHERE n < {})
SELECT '{}' AS parcel, max(n) AS steps FROM counted
"""
_SLOW_SOURCE = """
driver = "sql"
url = "sqlite:///slow.db"
table = "slow"
full_ids = true
scope = "property:read"
parcel = "parcel"
fields = ["steps"]
fresh_for = "0s"
"""


def measure(bench: Bench) -> Iterator[Timing]:
    site, server = bench.site, bench.server
    yield lists_during(site, server, "nothing", lambda: sleep(bench.plan.seconds))
    if not site.database_url:
        yield from cold_disk.measure(site, bench.plan.core)
    with person(site, server) as (_, sign_in):
        yield lists_during(site, server, "password sign-ins", lambda: [sign_in() for _ in range(_SIGN_INS)])

    def import_sales() -> None:
        run([BUILDERHELP, "import", sales, "--as=sales", *county_file.OPTIONS], site.environment)
        bench.wait_for_tool("get_sales")

    sales = site.folder / "sales.csv"
    county_file.write_csv(sales, bench.plan.large_import_rows)
    yield lists_during(site, server, f"an import of {bench.plan.large_import_rows:,} rows", import_sales)

    def search_a_new_field() -> None:
        source, search = site.root / "sources" / "sales.toml", tool_call("find_parcels", query="Townhouse")
        source.write_text(f'search = ["Address", "Use"]\n{source.read_text()}')
        wait_until(
            lambda: answers.ask(server, search, site.staff)["parcels"], "The new field was not searched"
        )

    yield lists_during(site, server, "a rebuild of their search index", search_a_new_field)

    def ask_slow_source() -> None:
        section = answers.ask(server, tool_call("get_slow", parcel_id=work.parcel_id(0)), site.staff)
        if not section["rows"]:
            raise BenchmarkError(f"The slow source gave no rows: {section}")

    with closing(sqlite3.connect(site.root / "slow.db")) as database:
        database.execute(_SLOW_VIEW.format(bench.plan.large_import_rows * 5, work.parcel_id(0)))
    (site.root / "sources" / "slow.toml").write_text(_SLOW_SOURCE)
    bench.wait_for_tool("get_slow")
    yield lists_during(site, server, "a slow SQL source's query", ask_slow_source)
