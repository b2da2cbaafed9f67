"""A site with two invented years of calls behind it."""

import random
import time
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path

from sqlalchemy import insert

from benchmarks import work
from benchmarks.site import Site, once, open_site
from builderhelp.access.reach import Link
from builderhelp.api.hooks import CallRecord
from builderhelp.engine.audit_buffer import CounterKey
from builderhelp.store import tables
from builderhelp.store.activity import audit, counters
from builderhelp.store.opening import Store
from builderhelp.store.records import directory

PACES = {"quiet": range(1, 5), "busy": range(1000, 1200)}
"""How many records a worker writes at once."""

STAFF = [f"staff-{n}@example.com" for n in range(20)]
FORGOTTEN_PARCEL = f"{work.JURISDICTION}:F1"
"""Named by the oldest call alone, which was refused, and spelled it another way."""
IDLE_CUSTOMERS = {"idle-owner": 2, "idle-investor": 100}
"""With how many parcels each has. No call names any."""

_DAYS = 730
_CLIENTS = [f"agent-{n}" for n in range(20)]
_RECORDS_A_WRITE = 50_000


def open_filled_site(
    folder: Path, size: work.Size, pace: str, records: int, extra: Mapping[str, str]
) -> Site:
    # However long the folder is kept, the server is to delete nothing.
    extra = {"BUILDERHELP_AUDIT_RETENTION": "36500d", **extra}
    site = open_site(folder / f"{records}-{pace}-records", size, extra)

    async def fill(store: Store) -> None:
        await _add_idle_customers(store)
        await _add_calls(store, _calls(size, records), PACES[pace])
        today = datetime.now(UTC).date()
        for age in range(_DAYS):
            await counters.add(store.activity, today - timedelta(age), _days_counts(records // _DAYS))

    once(site.folder / "trail", lambda: site.in_store(fill))
    return site


async def _add_idle_customers(store: Store) -> None:
    await directory.add_customers(store.records, dict.fromkeys(IDLE_CUSTOMERS, "Invented customer"))
    links = [
        Link(customer, f"{work.JURISDICTION}:IDLE{parcels}X{n}")
        for customer, parcels in IDLE_CUSTOMERS.items()
        for n in range(parcels)
    ]
    await directory.link(store.records, [*links, Link(work.customer_id(0), FORGOTTEN_PARCEL)])


async def _add_calls(store: Store, calls: Iterator[CallRecord], sizes: range) -> None:
    """The rows are those of `audit.append`, which would take an hour to commit millions one by one."""
    chance = random.Random(0)
    async with store.activity.writing() as connection:  # all or none, so that a run cut short can be repeated
        batches = iter(lambda: list(islice(calls, chance.choice(sizes))), [])
        while rows := list(map(audit.batch_row, islice(batches, _RECORDS_A_WRITE // sizes.stop))):
            await connection.execute(insert(tables.audit_batches), rows)


def _calls(size: work.Size, count: int) -> Iterator[CallRecord]:
    """Of a hundred, one is denied, five are searches, four are on a customer and the rest on one parcel."""
    chance, step = random.Random(0), _DAYS * 86400 / count
    began = time.time() - count * step
    parcels = [work.parcel_id(n) for n in range(size.parcels)]
    owners = [work.customer_id(size.owner(n)) for n in range(size.parcels)]
    allowed, denied = (audit.ALLOWED, "within reach"), (audit.DENIED, "out of reach")
    for number in range(count):
        parcel, kind = divmod(int(chance.random() * size.parcels * 100), 100)
        if number == 1:  # however short the trail, the searches for this parcel and its owner find a call
            parcel, kind = 1, 50
        subject, role = (STAFF[number % len(STAFF)], "office") if kind < 40 else (owners[parcel], "homeowner")
        tool, named, customers, outcome = "get_owner_packet", [parcels[parcel]], [], allowed
        if number == 0:
            named, outcome = [FORGOTTEN_PARCEL.partition(":")[2].lower()], denied
        elif kind == 99:
            named, outcome = [parcels[parcel - 1].partition(":")[2]], denied
        elif kind < 5:
            tool, named = "find_parcels", parcels[parcel : parcel + 5]
        elif kind < 9:
            tool, customers = "get_customer_packet", [owners[parcel]]
        at, client = began + number * step, _CLIENTS[parcel % len(_CLIENTS)]
        yield CallRecord(at, subject, client, role, "tools/call", tool, named, customers, *outcome)


def _days_counts(calls: int) -> dict[CounterKey, int]:
    shares = {
        ("modern", "tools/call"): 0.9,
        ("modern", "tools/list"): 0.05,
        ("modern", "server/discover"): 0.01,
        ("legacy", "tools/call"): 0.1,
        ("cache", "hit"): 0.95,
        ("cache", "miss:expired"): 0.05,
        ("list", "after ttl"): 0.05,
    }
    return {
        (kind, name, client): 1 + int(calls * share / len(_CLIENTS))
        for (kind, name), share in shares.items()
        for client in _CLIENTS
    }
