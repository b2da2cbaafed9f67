"""A search of the audit trail, a page at a time."""

import re

from builderhelp.admin.audit import audit_query
from builderhelp.api.errors import SiteError
from builderhelp.store.activity import audit
from builderhelp.web.admin.desk import PAGE_ROWS, Desk, Page

SEARCH_SECONDS = 2
_FILTERS = ("parcel", "customer", "subject", "since")


async def show(desk: Desk) -> Page:
    await desk.worker.reporter.flush()
    typed = {name: text for name in (*_FILTERS, "denied") if (text := desk.query.text(name))}
    parcel, customer, subject, since = map(typed.get, _FILTERS)
    try:
        query = await audit_query(desk.site, parcel, customer, subject, since, "denied" in typed)
    except SiteError as error:
        return Page("audit.html", {"found": None, "error": str(error)})
    place = re.fullmatch(r"([0-9]{1,18})\.([0-9]{1,9})", desk.query.text("before"))
    start = audit.Position(int(place[1]), int(place[2])) if place else None
    found = await audit.search(desk.site.store.activity, query, PAGE_ROWS, start, SEARCH_SECONDS)
    onward = found.rest and {**typed, "before": f"{found.rest.batch}.{found.rest.index}"}
    return Page("audit.html", {"found": found, "onward": onward, "is_full": len(found.records) == PAGE_ROWS})
