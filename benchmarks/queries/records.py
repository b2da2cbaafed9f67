"""An invented builder's homes among a county's parcels, as a site and as plain SQLite tables."""

import csv
import random
import sqlite3
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

import msgspec

from benchmarks import work
from benchmarks.processes import run
from benchmarks.site import BUILDERHELP, Site, once
from builderhelp.access.reach import Link
from builderhelp.store.opening import Store
from builderhelp.store.records import directory

Row = dict[str, Any]


class Scale(msgspec.Struct, frozen=True):
    homes: int
    rows: int
    """In each section that is held against SQLite, and on the one crowded parcel."""
    county_rows: int


_chance = random.Random(0)
_NUMBERS = ("price", "cost", "amount")
_PUBLIC = ("job", "sales", "parcels")


def _pick(*choices: str) -> str:
    return _chance.choice(choices)


def _day(first: int, last: int) -> str:
    return str(datetime.now(UTC).date() + timedelta(_chance.randint(first, last)))


def _money() -> str:
    return f"{_chance.randrange(100, 900_000) / 100:.2f}"


def _order(n: int) -> Row:
    item = _pick("Deck", "Fence", "Tile", "Window", "Porch")
    return {"item": item, "approved_date": _day(-900, 0), "price": _money(), "cost": _money()}


# Each section's rows for a home, and how its nth row is made.
_OF_HOMES: dict[str, tuple[int, Callable[[int], Row]]] = {
    "job": (
        1,
        lambda n: {"community": _pick("Elm", "Oak", "Ash"), "address": f"{_chance.randrange(9999)} Elm Rd"},
    ),
    "warranties": (6, lambda n: {"item": f"Cover {n}", "end_date": _day(-400, 3000)}),
    "equipment": (
        5,
        lambda n: {"model": f"EW-{_chance.randrange(60)}G", "installer": _pick("Bluegill", "Glow")},
    ),
    "claims": (2, lambda n: {"status": _pick("Open", *["Closed"] * 9), "reported_date": _day(-700, 0)}),
    "inspections": (
        10,
        lambda n: {"result": _pick("Failed", "FAIL", *["Passed"] * 9), "date": _day(-700, 0)},
    ),
    "schedule": (
        9,
        lambda n: {"planned_date": _day(-700, 90), "actual_date": _pick("", *[_day(-700, 0)] * 9)},
    ),
    "change_orders": (4, _order),
    "draws": (
        5,
        lambda n: {"draw_number": f"D{n}", "status": _pick("Paid", "Paid", "Due"), "amount": _money()},
    ),
    "lien_waivers": (4, lambda n: {"draw_number": f"D{n}", "company": _pick("Bluegill", "Glow")}),
}


def _sections(scale: Scale) -> Iterator[tuple[str, int, int, Callable[[int], Row]]]:
    """Each with its parcels, and its rows for each."""
    for name, (count, row) in _OF_HOMES.items():
        yield name, scale.homes, count, row
    yield "orders", scale.homes, -(-scale.rows // scale.homes), _order
    yield "parcels", scale.rows, 1, lambda n: {"use": _pick("House", "Farm", "Shop"), "amount": _money()}
    yield "crowded", 1, scale.rows, _order
    yield "sales", scale.county_rows // 5, 5, lambda n: {"sale_date": _day(-9000, 0), "amount": _money()}


def open_site(folder: Path, scale: Scale, extra: Mapping[str, str]) -> Site:
    name = f"queries-{scale.homes}-{scale.rows}-{scale.county_rows}"
    site = Site(folder / name, work.Size(scale.homes, scale.homes), extra)
    once(site.root, lambda: _build(site, scale))
    return msgspec.structs.replace(
        site, homeowners=site.new_homeowner_tokens(1), staff=site.token("--role", "admin")
    )


def _build(site: Site, scale: Scale) -> None:
    async def add_customers(store: Store) -> None:
        names = {work.customer_id(n): f"Invented customer {n}" for n in range(scale.homes)}
        await directory.link(store.records, [Link(*pair) for pair in work.links(site.size)], names)

    run([BUILDERHELP, "init", site.root], site.environment)
    site.in_store(add_customers)
    with closing(sqlite3.connect(site.root / "plain.db")) as plain:
        for name, parcels, count, row in _sections(scale):
            fields, file = list(row(0)), site.root / "rows.csv"
            rows = [
                (work.parcel_id(parcel).partition(":")[2], work.customer_id(parcel), *row(n).values())
                for parcel in range(parcels)
                for n in range(count)
            ]
            with file.open("w", newline="") as stream:
                csv.writer(stream).writerows([("parcel", "customer", *fields), *rows])
            options = (
                ["--scope=property:read", "--public-record"]
                if name in _PUBLIC
                else ["--scope=warranty:read", "--customer=customer"]
            )
            options += [f"--field={field}" for field in fields]
            place = ["--jurisdiction", work.JURISDICTION, "--parcel=parcel"]
            run([BUILDERHELP, "import", file, f"--as={name}", *place, *options], site.environment)
            file.unlink()
            if name in ("job", "orders", "parcels"):
                columns = ", ".join(f"{field} {'REAL' if field in _NUMBERS else 'TEXT'}" for field in fields)
                plain.execute(f"CREATE TABLE {name} (parcel TEXT, customer TEXT, {columns})")
                plain.executemany(f"INSERT INTO {name} VALUES ({', '.join('?' * len(rows[0]))})", rows)
        plain.commit()
    warranties = site.root / "sources/warranties.toml"
    warranties.write_text(f'in_force_until = "end_date"\n{warranties.read_text()}')
