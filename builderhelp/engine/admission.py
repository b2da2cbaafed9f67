"""Meets a verified token with the current policies, grants and links."""

from datetime import date, datetime, time, timedelta

from msgspec import Struct

from builderhelp.access.offers import Viewpoint
from builderhelp.access.reach import Reach, customers_of, limited_reach, live_grants, reaches_everything
from builderhelp.access.roles import Identity, Role, effective_scopes
from builderhelp.api.caller import Caller
from builderhelp.engine.catalog import Catalog, catalog_for
from builderhelp.engine.records import Records
from builderhelp.engine.refusals import NotAdmitted
from builderhelp.engine.snapshot import Snapshot


class Admission(Struct):
    """All that is known of a caller. It holds until `valid_until`, or until a change is announced."""

    identity: Identity
    caller: Caller
    role: Role
    reach: Reach
    catalog: Catalog
    today: date
    valid_until: float
    list_fresh_until: float = 0.0  # when the tool list last sent to this token runs out


async def admit(identity: Identity, snapshot: Snapshot, records: Records, now: float) -> Admission:
    if now >= identity.expires_at:
        raise NotAdmitted("The token has expired.")
    if await records.is_revoked(identity):
        raise NotAdmitted("The token has been revoked.")
    role = snapshot.roles.get(identity.role)
    if role is None:
        raise NotAdmitted("The token's role no longer exists.")

    today = snapshot.day_at(now)
    if reaches_everything(role, identity):
        reach = Reach(everything=True)
    else:
        grants = live_grants(role, await records.grants(identity.subject), now)
        links = await records.links_around(customers_of(identity, grants))
        reach = limited_reach(identity, grants, links, today)

    scopes = effective_scopes(role, identity)
    switched_on = frozenset(named for named in snapshot.restrictions if not named.isdisjoint(reach.customers))
    viewpoint = Viewpoint(role.scopes, scopes, role.labels, reach.everything, switched_on)
    caller = Caller(
        subject=identity.subject,
        client_id=identity.client_id,
        role=role.name,
        scopes=scopes,
        customers=reach.customers,
        reaches_all=reach.everything,
        expires_at=identity.expires_at,
    )
    # Links, sunsets and warranties all turn at the site's midnight.
    midnight = datetime.combine(today + timedelta(days=1), time.min, snapshot.timezone).timestamp()
    valid_until = min(identity.expires_at, reach.valid_until, midnight)
    return Admission(
        identity, caller, role, reach, catalog_for(snapshot, viewpoint, today), today, valid_until
    )
