"""`customer erase`: a customer taken out of the store and the audit trail."""

import asyncio
import time
from collections import Counter

import click

from builderhelp.api.errors import SiteError
from builderhelp.cli.customer_requests.finding import data_on, out_of_reach, own_roles, put_on_record
from builderhelp.cli.options import on_site, opened
from builderhelp.cli.printing import note, print_table
from builderhelp.site.folder import Site
from builderhelp.site.open_site import OpenSite
from builderhelp.store import erasure
from builderhelp.store.activity import uploads, workers
from builderhelp.store.erasure import CustomerData

_SETTLING_SECONDS = 1.5  # by then every worker has heard, and has written out its audit records


@click.command()
@click.argument("customer", metavar="ID")
@click.option("--yes", is_flag=True, help="Erase. Without this it only shows what would go.")
@on_site
async def erase(site: Site, customer: str, yes: bool) -> None:
    """Erase a customer for good: their rows, links, checklists, grants and own accounts."""
    from builderhelp.importer.lock import import_lock

    async with opened(site) as loaded:
        data = await data_on(loaded, customer.strip(), even_erased=True)
        if yes:
            async with import_lock(site):
                data = await _erase(loaded, data)
        click.echo(f"{'Erased' if yes else 'Would erase'} the customer {data.id}:")
        print_table(("What", "How many"), _account(loaded, data))
        note("\n".join(["Not reached:", *out_of_reach(loaded, data)]))
    if not yes:
        raise SiteError("Nothing was erased. It cannot be undone; to go ahead, add --yes.")


async def _erase(site: OpenSite, data: CustomerData) -> CustomerData:
    records, activity, started = site.store.records, site.store.activity, time.time()
    # The trail goes first, since afterwards nothing tells who their people were.
    await erasure.anonymise_trail(activity, data.id, [person.name for person in data.people])
    data = await erasure.erase_records(records, data.id, own_roles(site), time.time())
    if await workers.others(activity, "", await workers.store_time(activity)):
        await asyncio.sleep(_SETTLING_SECONDS)
    names = [person.name for person in data.people]
    await erasure.anonymise_trail(activity, data.id, names, started - 2 * site.snapshot.timeouts.tool_seconds)
    await erasure.erase_stale_indexes(records)
    await uploads.forget_uploads(activity, time.time() + uploads.KEEP_SECONDS)
    await put_on_record(site, "customer erase", erasure.ERASED)
    for database in (records, activity):
        await erasure.wipe_free_space(database)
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
