"""`customer export` and `customer erase`: what a customer may ask of their own data."""

import asyncio
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from builderhelp.access.fields import PERSONAL, PRICE, label_of
from builderhelp.api.errors import SiteError
from builderhelp.api.hooks import CallRecord
from builderhelp.api.marks import OPEN
from builderhelp.cli.options import on_site, opened
from builderhelp.cli.printing import note, print_json, print_table
from builderhelp.cli.private_files import private_file
from builderhelp.engine.sources import Stored
from builderhelp.engine.wording import timestamp
from builderhelp.loading.open_site import LOCAL_CLIENT, OpenSite
from builderhelp.loading.site import Site
from builderhelp.store import audit, customer_data, roll, uploads, wiping
from builderhelp.store.customer_data import CustomerData

_SETTLING_SECONDS = 1.5  # by then every worker has heard, and has written out its audit records


def _own_roles(site: OpenSite) -> list[str]:
    return [role.name for role in site.snapshot.roles.values() if role.reach == "own"]


async def _read(site: OpenSite, customer: str, *, even_erased: bool = False) -> CustomerData:
    async with site.store.records.reading() as connection:
        data = await customer_data.read_customer(connection, customer, _own_roles(site))
        is_known = data.name is not None or data.stored or data.plugin_rows
        if is_known or (even_erased and await customer_data.was_erased(connection, customer)):
            return data
    raise SiteError(f'No customer "{customer}", and no row bears that id. `customer list` shows the ids.')


async def _put_on_record(site: OpenSite, action: str, customer: str) -> None:
    record = CallRecord(
        time.time(),
        "operator",
        LOCAL_CLIENT,
        "",
        "command",
        action,
        [],
        [customer],
        audit.ALLOWED,
        "on request",
    )
    await audit.append(site.store.activity, [record])


@click.command()
@click.argument("customer", metavar="ID")
@click.option(
    "--out", type=click.Path(path_type=Path, dir_okay=False), help="A new file, in place of stdout."
)
@click.option("--everything", is_flag=True, help="With your costs, unserved columns and earlier imports.")
@on_site
async def export(site: Site, customer: str, out: Path | None, everything: bool) -> None:
    """Write what the store holds on a customer, as JSON."""
    if out is not None and out.exists():
        raise SiteError(f"{out} is there already. Name another file.")
    async with opened(site) as loaded:
        data = await _read(loaded, customer.strip())
        records, withheld = _records(loaded, data, everything)
        document = {
            "customer": {"id": data.id, "name": data.name},
            "links": [{"parcel": one.parcel, "from": one.since, "until": one.until} for one in data.links],
            "records": records,
            "plugin_tables": data.plugin_rows,
            "people": [{"name": one.name, "role": one.role, "status": one.status} for one in data.people],
            "granted_to": [grant.subject for grant in data.grants],
            "calls": await _calls(loaded, data),
        }
        await _put_on_record(loaded, "customer export", data.id)
        if out is None:
            print_json(document)
        else:
            with private_file(out) as stream:
                stream.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
        if withheld:
            note(f"Withheld as your own, unless you add --everything: {', '.join(sorted(withheld))}.")
        note("\n".join(["Not in it:", *_out_of_reach(loaded, data)]))


def _records(site: OpenSite, data: CustomerData, everything: bool) -> tuple[list[object], set[str]]:
    shown = {
        stored.generation: {
            field.name
            for field in source.fields
            if label_of(field, source.audience.scope or "") in (OPEN, PERSONAL, PRICE)
        }
        for source in site.snapshot.sources
        for stored in source.stored
    }
    records: list[object] = []
    withheld: set[str] = set()
    for block in data.stored:
        rows = block.rows
        if not everything:
            # The labels describe the live rows alone.
            if (fields := shown.get(block.generation)) is None:
                withheld.add(f"{block.source} as it was imported earlier")
                continue
            withheld.update(f"{block.source}.{name}" for row in rows for name in row.keys() - fields)
            rows = [{name: value for name, value in row.items() if name in fields} for row in rows]
        records.append({"source": block.source, "on": block.key, "import": block.state, "rows": rows})
    return records, withheld


async def _calls(site: OpenSite, data: CustomerData) -> list[object]:
    """Those that named them, and their people's. A call on a parcel alone may be another owner's affair."""
    names = [person.name for person in data.people]
    calls = (await audit.search(site.store.activity, audit.AuditQuery(customer=data.id))).records
    calls = [call for call in calls if call.subject not in names]
    for name in names:
        calls += (await audit.search(site.store.activity, audit.AuditQuery(subject=name))).records
    return [
        {
            "at": timestamp(int(call.at)),
            "by": call.subject if call.subject in names else call.role or call.subject,
            "asked_for": call.name if call.method != "resources/read" else call.method,
            "decision": call.decision,
        }
        for call in sorted(calls, key=lambda call: call.at)
    ]


def _out_of_reach(site: OpenSite, data: CustomerData) -> Iterator[str]:
    if data.unattributed:
        counts = ", ".join(f"{source} ({count:,})" for source, count in sorted(data.unattributed.items()))
        yield f"  rows on their parcels that name no customer: {counts}"
    if live := {source.name for source in site.snapshot.sources if not isinstance(source.origin, Stored)}:
        yield f"  whatever lies outside the store, behind: {', '.join(sorted(live))}"
    parts = site.loader.assembly.parts
    if naming := [path for path, text in parts.items() if isinstance(text, str) and f'"{data.id}"' in text]:
        yield f"  their id in: {', '.join(naming)}"
    yield "  your spreadsheets, documents, backups (see data/backups) and what agents have already been told"


@click.command()
@click.argument("customer", metavar="ID")
@click.option("--yes", is_flag=True, help="Erase. Without this it only shows what would go.")
@on_site
async def erase(site: Site, customer: str, yes: bool) -> None:
    """Erase a customer for good: their rows, links, checklists, grants and own accounts."""
    from builderhelp.importing.turns import turn_to_import

    async with opened(site) as loaded:
        data = await _read(loaded, customer.strip(), even_erased=True)
        if yes:
            async with turn_to_import(site):
                data = await _erase(loaded, data)
        click.echo(f"{'Erased' if yes else 'Would erase'} the customer {data.id}:")
        print_table(("What", "How many"), _account(loaded, data))
        note("\n".join(["Not reached:", *_out_of_reach(loaded, data)]))
    if not yes:
        raise SiteError("Nothing was erased. It cannot be undone; to go ahead, add --yes.")


async def _erase(site: OpenSite, data: CustomerData) -> CustomerData:
    records, activity, started = site.store.records, site.store.activity, time.time()
    # The trail goes first, since afterwards nothing tells who their people were.
    await wiping.anonymise_trail(activity, data.id, [person.name for person in data.people])
    data = await customer_data.erase_records(records, data.id, _own_roles(site), time.time())
    if await roll.others(activity, "", await roll.store_time(activity)):
        await asyncio.sleep(_SETTLING_SECONDS)
    names = [person.name for person in data.people]
    await wiping.anonymise_trail(activity, data.id, names, started - 2 * site.snapshot.limits.tool_seconds)
    await customer_data.erase_stale_indexes(records)
    await uploads.forget_uploads(activity, time.time() + uploads.KEEP_SECONDS)
    await _put_on_record(site, "customer erase", wiping.ERASED)
    for database in (records, activity):
        await wiping.wipe_free_space(database)
    return data


def _account(site: OpenSite, data: CustomerData) -> list[tuple[str, int]]:
    inherited = {source.name for source in site.snapshot.sources if source.owner in ("inherited", "parcel")}
    counts: Counter[str] = Counter(links=len(data.links), grants=len(data.grants))
    for block in data.stored:
        if block.state != "live":
            counts["rows of earlier imports"] += len(block.rows)
        else:
            loss = ", which later owners lose too" if block.source in inherited else ""
            counts[f"rows of {block.source}{loss}"] += len(block.rows)
    counts.update({f"rows of {table}": len(rows) for table, rows in data.plugin_rows.items()})
    counts.update(f"account of {person.name}" for person in data.people)
    return list(counts.items())
