"""`audit` and `report`."""

import math
from datetime import datetime

import click
from msgspec.structs import astuple

from builderhelp.admin.audit import audit_query
from builderhelp.admin.operator import Operator
from builderhelp.admin.report import SHOWN_WEEKS, Report, percent, weekly_report
from builderhelp.api import CallRecord
from builderhelp.cli.options import operating
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.store.activity import audit
from builderhelp.store.records import directory

_HEADINGS = ("When", "Subject", "Client", "Role", "Called", "On", "Decision", "Reason")
_SHOWN_IDS = 3


@click.command("audit", epilog="The newest call comes first.")
@click.option("--parcel", metavar="PARCEL_ID", help="Who has looked at this home, or tried to?")
@click.option("--customer", metavar="ID", help="Calls on this customer, or on a parcel linked to them.")
@click.option("--subject", help="Calls by this person or client.")
@click.option("--since", help="A date, a date and time, or a length of time such as 7d.")
@click.option("--denied", is_flag=True, help="Only calls that were denied.")
@click.option("--limit", type=click.IntRange(0), default=100, show_default=True, help="0 for all.")
@json_option
@operating
async def audit_(
    operator: Operator,
    parcel: str | None,
    customer: str | None,
    subject: str | None,
    since: str | None,
    denied: bool,
    limit: int,
    as_json: bool,
) -> None:
    loaded = await operator.site()
    query = await audit_query(loaded, parcel, customer, subject, since, denied)
    if customer is not None and not await directory.list_customers(loaded.store.records, customer):
        note(f'There is no customer "{customer}", so only attempts on that id can show.')
    found = await audit.search(loaded.store.activity, query, limit or math.inf)
    zone = loaded.snapshot.timezone
    if found.rest is not None:
        note(f"These are the newest {limit}. For older ones, raise --limit, or give --limit 0.")
    records, parcel = found.records, query.parcel
    moments = [datetime.fromtimestamp(record.at, zone).isoformat(timespec="seconds") for record in records]
    if as_json:
        fields = CallRecord.__struct_fields__
        rows = [
            {name: getattr(one, name) for name in fields if name != "sections" or one.sections}
            for one in records
        ]
        print_json([{**row, "at": at} for row, at in zip(rows, moments, strict=True)])
    else:
        print_table(_HEADINGS, [_line(one, at, parcel) for one, at in zip(records, moments, strict=True)])


def _line(record: CallRecord, at: str, parcel: str | None) -> tuple[str, ...]:
    ids = sorted(dict.fromkeys([*record.customers, *record.parcels]), key=lambda one: one != parcel)
    on = ", ".join(ids[:_SHOWN_IDS]) + (f" and {len(ids) - _SHOWN_IDS} more" if len(ids) > _SHOWN_IDS else "")
    called = (record.name or record.method) + f" ({', '.join(record.sections)})" * bool(record.sections)
    return at, record.subject, record.client_id, record.role, called, on, record.decision, record.reason


@click.command("report")
@click.option("--week", metavar="DATE", help='Any day of another week, or "last".')
@click.option(
    "--weeks", type=click.IntRange(1, 520), default=SHOWN_WEEKS, show_default=True, help="Weeks of history."
)
@click.option("--fail-on-miss", is_flag=True, help="Exit 1 if a target is missed. No data is no miss.")
@json_option
@operating
async def report_(
    operator: Operator, week: str | None, weeks: int, fail_on_miss: bool, as_json: bool
) -> None:
    loaded = await operator.site()
    sunset, now = loaded.settings.legacy_sunset, loaded.services.clock()
    report = await weekly_report(loaded.store, loaded.snapshot, sunset, now, week, weeks)
    if as_json:
        print_json(report)
    else:
        for part in (_figures, _older_clients, _deprecated, _history):
            part(report)
    missed = [one for one in astuple(report.figures) if one.state == "missed"]
    if fail_on_miss and missed:
        each = "; ".join(f"{one.title.lower()} at {one.shown}, against {one.target}" for one in missed)
        raise click.ClickException(f"Missed: {each}.")


def _figures(report: Report) -> None:
    week = report.weeks[-1]
    click.echo(
        f"Week of {report.week}, until {report.until}." + " Invented for the demo." * week.invented + "\n"
    )
    print_table(
        ("Figure", "Value", "Target", "State", "Basis"),
        [(one.title, one.shown, one.target, one.state, one.basis) for one in astuple(report.figures)],
    )
    if week.unreported_lists:
        click.echo(
            f"\nClients that report no hits fetched the catalog {week.unreported_lists:,} times, "
            f"{week.refetches_within_ttl:,} of them within its TTL."
        )


def _older_clients(report: Report) -> None:
    route, share = report.older_route, percent(report.weeks[-1].legacy_share)
    click.echo(f"\nOlder clients' share: {share}. Their route: {route.state}. {route.advice}")
    if route.clients:
        click.echo()
        print_table(
            ("Client", "Name", "Older requests", "Last seen"),
            [(one.id, ", ".join(one.names), f"{one.requests:,}", one.last_seen) for one in route.clients],
        )


def _deprecated(report: Report) -> None:
    click.echo()
    print_table(
        ("Deprecated", "Calls", "Line", "Days left", "State"),
        [
            (
                name,
                f"{drain.calls:,}",
                f"{drain.weeks[-1].allowed:,.0f}" if drain.weeks else "",
                drain.days_left,
                drain.state + ", not shrinking" * drain.not_shrinking,
            )
            for name, drain in report.deprecated.items()
        ],
    )


def _history(report: Report) -> None:
    rows = [
        (
            week.start,
            f"{week.requests:,}",
            percent(week.hit_rate),
            week.incidents,
            percent(week.routing_rate, 2),
            percent(week.legacy_share),
            "invented" * week.invented,
        )
        for week in reversed(report.weeks)
        if week.requests or week.incidents
    ]
    if rows:
        click.echo()
        print_table(("Week", "Requests", "Cache hits", "Incidents", "Routing", "Older", ""), rows)
