"""Everything that is reported on one week."""

from collections import Counter, defaultdict
from datetime import date, timedelta

from msgspec import Struct

from builderhelp.api.errors import SiteError
from builderhelp.engine.snapshot import Snapshot
from builderhelp.figures import draining, older_clients, weeks
from builderhelp.figures.draining import Drain
from builderhelp.figures.older_clients import OlderRoute
from builderhelp.figures.targets import Figures, judge
from builderhelp.figures.weeks import WEEK, Week, monday_of, mondays
from builderhelp.store import usage
from builderhelp.store.incidents import list_incidents
from builderhelp.store.opening import Store
from builderhelp.store.sign_in.clients import list_clients

SHOWN_WEEKS = 12
_EARLIEST = date(2000, 1, 1)


class Report(Struct, frozen=True, kw_only=True):
    week: date  # its Monday
    until: date  # its Sunday, or today
    legacy_share: float  # 0 in a week without requests
    contamination_incidents: int
    figures: Figures
    deprecated: dict[str, Drain]
    older_route: OlderRoute
    weeks: list[Week]  # oldest first, ending with this one

    @property
    def has_invented_history(self) -> bool:
        return any(week.invented for week in self.weeks)


def last_day_of(typed: str | None, today: date) -> date:
    """The end, so far, of the week that someone named by one of its days or as "last"."""
    try:
        day = today - WEEK if typed == "last" else date.fromisoformat(typed) if typed else today
    except ValueError:
        raise SiteError(f'Name a week by a date in it, such as {today}, or "last"; not "{typed}".') from None
    if day < _EARLIEST or monday_of(day) > today:
        raise SiteError(f"There are no figures for the week of {day}. Give a date up to {today}.")
    return min(today, monday_of(day) + timedelta(days=6))


async def weekly_report(
    store: Store,
    snapshot: Snapshot,
    sunset: date | None,
    now: float,
    week: str | None = None,
    history: int = SHOWN_WEEKS,
) -> Report:
    until = last_day_of(week, snapshot.day_at(now))
    starts = mondays(until - WEEK * (history - 1), until)
    summed = weeks.sum_weeks(
        starts,
        await usage.totals_by_day(store.activity, weeks.KINDS, starts[0], until),
        [snapshot.day_at(incident.at) for incident in await list_incidents(store.records)],
    )
    lately = until - timedelta(days=older_clients.QUIET_DAYS - 1)
    by_client = await usage.totals_by_client(
        store.activity, (*older_clients.KINDS, "deprecated"), lately, until
    )
    names = {client.id: client.name for client in await list_clients(store.records, now)}
    clients = older_clients.older_clients(by_client, names)

    use: defaultdict[str, dict[date, int]] = defaultdict(dict)
    for total in await usage.totals_by_day(store.activity, ["deprecated"], _EARLIEST, until):
        use[total.name][total.day] = total.count
    users: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for one in by_client:
        if one.kind == "deprecated":
            users[one.name][names.get(one.client) or one.client] += one.count
    drains = {
        one.name: draining.drain_of(one, use[one.name], until, dict(users[one.name].most_common()))
        for one in draining.features(snapshot.notices.values())
    }
    this = summed[-1]
    return Report(
        week=this.start,
        until=until,
        legacy_share=this.legacy_share or 0.0,
        contamination_incidents=this.incidents,
        figures=judge(this, drains),
        deprecated=drains,
        older_route=older_clients.older_route(
            clients, sunset, await usage.first_counted_day(store.activity), until
        ),
        weeks=summed,
    )
