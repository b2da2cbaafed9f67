"""What both requests need: the data on a customer, what lies beyond it, and a record of the request."""

import time
from collections.abc import Iterator

from builderhelp.api.errors import SiteError
from builderhelp.api.hooks import CallRecord
from builderhelp.engine.catalog.source import Stored
from builderhelp.site.open_site import LOCAL_CLIENT, OpenSite
from builderhelp.store import erasure
from builderhelp.store.activity import audit
from builderhelp.store.erasure import CustomerData


def own_roles(site: OpenSite) -> list[str]:
    return [role.name for role in site.snapshot.roles.values() if role.reach == "own"]


async def data_on(site: OpenSite, customer: str, *, even_erased: bool = False) -> CustomerData:
    async with site.store.records.reading() as connection:
        data = await erasure.read_customer(connection, customer, own_roles(site))
        is_known = data.name is not None or data.stored or data.plugin_rows
        if is_known or (even_erased and await erasure.was_erased(connection, customer)):
            return data
    raise SiteError(f'No customer "{customer}", and no row bears that id. `customer list` shows the ids.')


async def put_on_record(site: OpenSite, action: str, customer: str) -> None:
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


def out_of_reach(site: OpenSite, data: CustomerData) -> Iterator[str]:
    if data.unattributed:
        counts = ", ".join(f"{source} ({count:,})" for source, count in sorted(data.unattributed.items()))
        yield f"  rows on their parcels that name no customer: {counts}"
    if live := {source.name for source in site.snapshot.sources if not isinstance(source.origin, Stored)}:
        yield f"  whatever lies outside the store, behind: {', '.join(sorted(live))}"
    parts = site.loader.assembly.parts
    if naming := [path for path, text in parts.items() if isinstance(text, str) and f'"{data.id}"' in text]:
        yield f"  their id in: {', '.join(naming)}"
    yield "  your spreadsheets, documents, backups (see data/backups) and what agents have already been told"
