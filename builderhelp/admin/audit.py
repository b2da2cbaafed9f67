"""A search of the audit trail, from what an operator typed."""

from collections.abc import Callable
from datetime import datetime
from functools import lru_cache

from sqlalchemy import select

from builderhelp.api import SiteError
from builderhelp.api.settings import seconds
from builderhelp.engine.rows.parcel_ids import spellings_of
from builderhelp.site.open_site import OpenSite
from builderhelp.store import tables
from builderhelp.store.activity import audit
from builderhelp.store.records import directory


async def audit_query(
    site: OpenSite,
    parcel: str | None,
    customer: str | None,
    subject: str | None,
    since: str | None,
    denied: bool,
) -> audit.AuditQuery:
    parcel = None if parcel is None else await site.parcel_id(parcel)
    known = [] if customer is None else await directory.list_customers(site.store.records, customer)
    return audit.AuditQuery(
        parcel=parcel,
        means_parcel=None if parcel is None else await _spelling_test(site, parcel),
        customer=customer,
        customers_parcels={link.parcel for one in known for link in one.links},
        subject=subject,
        decision=audit.DENIED if denied else None,
        since=0.0 if since is None else _moment(site, since),
    )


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
        return not names.isdisjoint(spellings_of(site.snapshot, typed, places).respelled)

    return means_parcel
