"""Show who called what, on which parcel or customer, and what was decided."""

from collections.abc import Callable
from contextlib import aclosing
from datetime import datetime
from functools import lru_cache

import click
from sqlalchemy import select

from builderhelp.api.durations import seconds
from builderhelp.api.errors import SiteError
from builderhelp.api.hooks import CallRecord
from builderhelp.api.ids import split_parcel_id
from builderhelp.cli.options import on_site, opened
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.loading.open_site import OpenSite
from builderhelp.loading.site import Site
from builderhelp.store import audit, directory, tables

_HEADINGS = ("When", "Subject", "Client", "Role", "Called", "On", "Decision", "Reason")
_SHOWN_IDS = 3


@click.command("audit", help=f"{__doc__} The newest call comes first.")
@click.option("--parcel", metavar="PARCEL_ID", help="Who has looked at this home, or tried to?")
@click.option("--customer", metavar="ID", help="Calls on this customer, or on a parcel linked to them.")
@click.option("--subject", help="Calls by this person or client.")
@click.option("--since", help="A date, a date and time, or a length of time such as 7d.")
@click.option("--denied", is_flag=True, help="Only calls that were denied.")
@click.option("--limit", type=click.IntRange(0), default=100, show_default=True, help="0 for all.")
@json_option
@on_site
async def command(
    site: Site,
    parcel: str | None,
    customer: str | None,
    subject: str | None,
    since: str | None,
    denied: bool,
    limit: int,
    as_json: bool,
) -> None:
    async with opened(site) as loaded:
        parcel = None if parcel is None else await loaded.parcel_id(parcel)
        known = [] if customer is None else await directory.list_customers(loaded.store.records, customer)
        if customer is not None and not known:
            note(f'There is no customer "{customer}", so only attempts on that id can show.')
        query = audit.AuditQuery(
            parcel=parcel,
            means_parcel=None if parcel is None else await _spelling_test(loaded, parcel),
            customer=customer,
            customers_parcels={link.parcel for one in known for link in one.links},
            subject=subject,
            decision=audit.DENIED if denied else None,
            since=0.0 if since is None else _moment(loaded, since),
        )
        records: list[CallRecord] = []
        async with aclosing(audit.search(loaded.store.activity, query)) as found:
            async for record in found:
                if limit and len(records) == limit:
                    note(f"These are the newest {limit}. For older ones, raise --limit, or give --limit 0.")
                    break
                records.append(record)
        zone = loaded.snapshot.timezone
    # Each worker writes its own batches, so their order is only roughly that of the calls.
    records.sort(key=lambda record: record.at, reverse=True)
    moments = [datetime.fromtimestamp(record.at, zone).isoformat(timespec="seconds") for record in records]
    if as_json:
        fields = CallRecord.__struct_fields__
        rows = [{name: getattr(record, name) for name in fields} for record in records]
        print_json([{**row, "at": at} for row, at in zip(rows, moments, strict=True)])
    else:
        print_table(_HEADINGS, [_line(one, at, parcel) for one, at in zip(records, moments, strict=True)])


def _line(record: CallRecord, at: str, parcel: str | None) -> tuple[str, ...]:
    ids = sorted(dict.fromkeys([*record.customers, *record.parcels]), key=lambda one: one != parcel)
    on = ", ".join(ids[:_SHOWN_IDS]) + (f" and {len(ids) - _SHOWN_IDS} more" if len(ids) > _SHOWN_IDS else "")
    called = record.name or record.method
    return at, record.subject, record.client_id, record.role, called, on, record.decision, record.reason


def _moment(site: OpenSite, text: str) -> float:
    try:
        if text[-1:].lower() in "smhd":
            return site.services.clock() - seconds(text)
        moment = datetime.fromisoformat(text)
    except (ValueError, SiteError):
        raise SiteError(f'--since takes 2027-01-31, 2027-01-31T09:00 or 7d, and "{text}" is none.') from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=site.snapshot.timezone)).timestamp()


async def _spelling_test(site: OpenSite, parcel: str) -> Callable[[str], bool]:
    async with site.store.records.reading() as connection:
        aliases = await connection.scalars(select(tables.aliases.c.alias).filter_by(parcel=parcel))
        names = {parcel, *aliases}
    places = {name.partition(":")[0] for name in names}

    @lru_cache(maxsize=10_000)
    def means_parcel(typed: str) -> bool:
        jurisdiction, local_id = split_parcel_id(typed)
        return any(
            not names.isdisjoint(site.snapshot.spellings(place, local_id))
            for place in ([jurisdiction] if jurisdiction else places)
        )

    return means_parcel
