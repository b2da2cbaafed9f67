"""`customer export`: a copy of what the store holds on a customer."""

from pathlib import Path

import click
import msgspec

from builderhelp.access.fields import PERSONAL, PRICE, label_of
from builderhelp.admin.backup import private_file
from builderhelp.api.errors import SiteError
from builderhelp.api.offers import OPEN
from builderhelp.cli.customer_requests.finding import data_on, out_of_reach, put_on_record
from builderhelp.cli.options import on_site, opened
from builderhelp.cli.printing import note, print_json
from builderhelp.site.folder import Site
from builderhelp.site.open_site import OpenSite
from builderhelp.store.activity import audit
from builderhelp.store.erasure import CustomerData
from builderhelp.values.wording import timestamp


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
        data = await data_on(loaded, customer.strip())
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
        await put_on_record(loaded, "customer export", data.id)
        if out is None:
            print_json(document)
        else:
            with private_file(out) as stream:
                stream.write(msgspec.json.format(msgspec.json.encode(document)) + b"\n")
        if withheld:
            note(f"Withheld as your own, unless you add --everything: {', '.join(sorted(withheld))}.")
        note("\n".join(["Not in it:", *out_of_reach(loaded, data)]))


def _records(site: OpenSite, data: CustomerData, everything: bool) -> tuple[list[object], set[str]]:
    shown = {
        stored.generation: {
            field.name
            for field in source.fields
            if label_of(field, source.audience.scope or "") in (OPEN, PERSONAL, PRICE)
        }
        for source in site.snapshot.sources
        for stored in source.origin.stored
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
