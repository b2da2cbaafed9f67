"""find_parcels among many invented parcels, beside one lookup on the same server."""

import csv
import random
import subprocess
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import accumulate, product
from pathlib import Path
from statistics import median

import msgspec

from benchmarks import BenchmarkError, answers, say, work
from benchmarks.goals import Verdict, at_most
from benchmarks.processes import Server, pinned, program, run
from benchmarks.site import BUILDERHELP, Site, once
from benchmarks.workloads import Request, tool_call
from builderhelp.access.reach import Link
from builderhelp.store.opening import Store
from builderhelp.store.records import directory

P99_OVER_A_LOOKUP = 20
_SAMPLE = 3000
_CHECKED = 40  # of each kind of query, before any is timed
_SYLLABLES = (
    "al ash bar bel bro cam cor dun el fair glen hal iv jun kel lan mar nor ol pem quin ros sum tal ul ver"
)
_ENDINGS = "berry brook by crest dale den field ford gate ham hurst ley mont more ridge ton vale wick wood"
_STREET_TYPES = {"ST": "Street", "RD": "Road", "AVE": "Avenue", "DR": "Drive", "LN": "Lane", "CT": "Court"}


class Home(msgspec.Struct, frozen=True):
    parcel_id: str
    number: int
    street: str
    kind: str
    owner: str


def invented_homes(size: work.Size) -> Iterator[Home]:
    """A few street names are very common, and low numbers too. Neighbours do not share a run of ids."""
    chance = random.Random(1)
    names = ["".join(parts) for parts in product(_SYLLABLES.split(), _SYLLABLES.split(), _ENDINGS.split())]
    chance.shuffle(names)
    weights = list(accumulate(1 / (rank + 10) for rank in range(len(names))))
    kinds = chance.choices(list(_STREET_TYPES), (8, 5, 4, 3, 2, 1), k=size.parcels)
    for n, street in enumerate(chance.choices(names, cum_weights=weights, k=size.parcels)):
        owner = f"{names[n % 300]} {names[-1 - n % 5000]}".title() if n < size.customers else ""
        yield Home(work.parcel_id(n), int(10 ** chance.uniform(1, 4)), street, kinds[n], owner)


def _mistyped(word: str) -> str:
    return word[:3] + word[4] + word[3] + word[5:]


# Each kind of query, and whether it must lead to the home that it was made from.
QUERIES: Mapping[str, tuple[Callable[[Home], str], bool]] = {
    "an address": (lambda home: f"{home.number} {home.street} {_STREET_TYPES[home.kind]}", True),
    "an address with a typo": (lambda home: f"{home.number} {_mistyped(home.street)} {home.kind}", True),
    "an address with a town": (lambda home: f"{home.number} {home.street} {home.kind}, Exampleton", True),
    "a street": (lambda home: f"{home.street} {home.kind}", False),
    "an id": (lambda home: home.parcel_id.partition(":")[2], True),
    "a customer's name": (lambda home: home.owner, True),
    "no such address": (lambda home: f"{home.number} nowhere {home.kind}", False),
}


def _build(site: Site) -> None:
    run([BUILDERHELP, "init", site.root], site.environment)
    owned = []
    with tempfile.NamedTemporaryFile("w", newline="", suffix=".csv") as file:
        sheet = csv.writer(file)
        sheet.writerow(("parcel", "address", "assessed"))
        for home in invented_homes(site.size):
            address = f"{home.number} {home.street.upper()} {home.kind}"
            sheet.writerow((home.parcel_id.partition(":")[2], address, home.number * 100))
            owned += [home] if home.owner else []
        file.flush()
        options = [
            "--jurisdiction",
            work.JURISDICTION,
            "--parcel",
            "parcel",
            "--scope",
            "property:read",
            "--public-record",
        ]
        run([BUILDERHELP, "import", file.name, "--as", "property", *options], site.environment)

    async def add_customers(store: Store) -> None:
        customers = {work.customer_id(n): home for n, home in enumerate(owned)}
        await directory.add_customers(store.records, {id: home.owner for id, home in customers.items()})
        await directory.link(store.records, [Link(id, home.parcel_id) for id, home in customers.items()])

    site.in_store(add_customers)


def _check(server: Server, token: str, query: str, home: Home) -> None:
    more: dict[str, str] = {}
    while True:
        page = answers.ask(server, tool_call("find_parcels", query=query, **more), token)
        if any(match["parcel_id"] == home.parcel_id for match in page["parcels"]):
            return
        if "next_cursor" not in page:
            raise BenchmarkError(f'"{query}" did not find {home.parcel_id}.')
        more = {"cursor": page["next_cursor"]}


def _p99(server: Server, token: str, requests: Sequence[Request], connections: int, core: int | None) -> int:
    with tempfile.NamedTemporaryFile("w", newline="") as file:
        file.write("\f".join(token.join(request.as_http(server.port)) for request in requests))
        file.flush()
        options = [
            "-t1",
            f"-c{connections}",
            "-d2s",
            "--timeout=30s",
            f"-s{Path(__file__).with_suffix('.lua')}",
        ]
        command = pinned([program("wrk"), *options, server.url, "--", file.name], core)
        printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    failed, p99 = map(int, printed.splitlines()[-1].split())
    if failed:
        raise BenchmarkError(f"{failed} requests failed.\n{server.last_words()}")
    return p99


def measure(
    folder: Path,
    size: work.Size,
    rounds: int,
    extra: Mapping[str, str],
    cores: tuple[int, int] | tuple[None, None],
) -> list[Verdict]:
    """The office searches, since it reaches every parcel."""
    site = Site(folder / f"search-{size.parcels}-parcels-{size.customers}-customers", size, extra)
    if site.database_url:
        site = msgspec.structs.replace(site, folder=site.folder / "on-postgres")
    once(site.root, lambda: _build(site))
    token, homes, chance = site.token("--role", "office"), list(invented_homes(size)), random.Random(2)
    sample, owned = chance.choices(homes, k=_SAMPLE), chance.choices(homes[: size.customers], k=_SAMPLE)
    lookups = [tool_call("get_property", parcel_id=home.parcel_id) for home in sample]
    with site.serving(cores[0]) as server:
        searches = {}
        for kind, (query_for, must_find) in QUERIES.items():
            sought = owned if "name" in kind else sample
            for home in sought[:_CHECKED] if must_find else ():
                _check(server, token, query_for(home), home)
            searches[kind] = [tool_call("find_parcels", query=query_for(home)) for home in sought]
        say("The searches find their parcels")
        mixed = [request for requests in searches.values() for request in requests]
        chance.shuffle(mixed)

        def ratio(requests: Sequence[Request], connections: int) -> float:
            return median(
                _p99(server, token, requests, connections, cores[1])
                / _p99(server, token, lookups, connections, cores[1])
                for _ in range(rounds)
            )

        subject = "p99 over one lookup's"
        return [
            at_most(f"all searches, 32 connections, {subject}", ratio(mixed, 32), P99_OVER_A_LOOKUP),
            at_most(f"all searches, 1 connection, {subject}", ratio(mixed, 1), P99_OVER_A_LOOKUP),
            *(
                at_most(f"{kind}, 32 connections, {subject}", ratio(searches[kind], 32), None)
                for kind in QUERIES
            ),
        ]
