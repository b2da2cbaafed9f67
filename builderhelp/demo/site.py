"""Builds the demo's site as an office would build its own: from exports, with one command for each."""

import random
import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from builderhelp.access.reach import Link
from builderhelp.admin.customer_lists import import_customers
from builderhelp.admin.documents import index_documents
from builderhelp.admin.invitations import sign_in_link
from builderhelp.admin.operator import ADMIN_ROLE, operator_on
from builderhelp.admin.sources import write_template
from builderhelp.admin.weeks import INVENTED, WEEK, monday_of, mondays
from builderhelp.demo import builder
from builderhelp.demo.documents import write_documents
from builderhelp.demo.exports import EXPORTS, JOB_SHEET, write_export
from builderhelp.demo.homes import (
    BUILDER,
    CUSTOMERS,
    RESOLD,
    RESOLD_DAYS_AGO,
    SECOND_OWNER,
    SPLIT_LOTS,
    SPLIT_TRACT,
)
from builderhelp.documents.meaning import NO_MODEL
from builderhelp.engine.audit_buffer import CounterKey
from builderhelp.importer.pipeline import import_file
from builderhelp.site.folder import Site, create_site
from builderhelp.site.open_site import OpenSite, open_site
from builderhelp.site.settings import SETTINGS_FILE
from builderhelp.sources.definition import source_path
from builderhelp.sources.templates import template_named
from builderhelp.store.activity import counters
from builderhelp.store.auth.users import User, add_users
from builderhelp.store.records import aliases, directory
from builderhelp.store.records.customer_lists import ListOptions


async def build_demo_site(folder: Path) -> Site:
    """A new site of invented records, dated from today. Its exports are left in `exports/`."""
    # The operator's own settings, such as a database's URL, must never receive invented records.
    site = Site(create_site(folder).folder, {})
    settings = site.folder / SETTINGS_FILE
    settings.write_text(f'name = "{BUILDER}"\n\n{settings.read_text(encoding="utf-8")}', encoding="utf-8")
    today = datetime.now(UTC).date()
    documents = template_named("documents")
    write_template(replace(documents, text=_marked_invented(documents.text)), site)
    write_documents(site.folder / str(documents.folder))
    # So that the start waits for no model. Where there is one, the server catches up.
    by_keyword = Site(site.folder, {"BUILDERHELP_SEMANTIC_MODEL": NO_MODEL})
    async with open_site(by_keyword, strict=True, starts_plugins=True) as loaded:
        records = loaded.store.records
        await _import_exports(loaded, today)
        split_on = SPLIT_LOTS[0].day(today, "Permits", -60)
        await aliases.add_alias(records, SPLIT_TRACT, [lot.parcel_id for lot in SPLIT_LOTS], split_on)
        await builder.write_punch_lists(loaded, today)
        await index_documents(loaded)
    return site


async def _import_exports(loaded: OpenSite, today: date) -> None:
    operator, folder = operator_on(loaded), loaded.site.folder / "exports"
    folder.mkdir()
    for export in EXPORTS:
        options = write_export(export, folder, today)
        await import_file(loaded, options)
        path = source_path(export.template)
        loaded.site.write(path, _marked_invented(loaded.site.read(path)))
        if export is JOB_SHEET:
            await loaded.loader.load()
            await import_customers(operator, options.files, ListOptions(), force=False, dry_run=False)
    resale = today - timedelta(days=RESOLD_DAYS_AGO)
    await directory.add_customers(operator.records, {SECOND_OWNER: CUSTOMERS[SECOND_OWNER]})
    await directory.link(
        operator.records,
        [
            Link(RESOLD.customer or "", RESOLD.parcel_id, until=resale),
            Link(SECOND_OWNER, RESOLD.parcel_id, since=resale),
        ],
    )


def _marked_invented(text: str) -> str:
    """Every section then names its source as invented, in whatever an agent or a book shows."""
    return re.sub(r'(?m)^(title = ".*)"$', r'\1 (invented)"', text)


_WEEKS = 22
_HOST, _DESKTOP, _LENDER = "office-assistant", "desktop-chat", "lender-portal"


async def invent_history(site: OpenSite) -> None:
    """Weeks of traffic for the dashboard to plot. They end before this one, and are marked as invented."""
    this_week = monday_of(site.today)
    chance = random.Random(7)
    for number, monday in enumerate(mondays(this_week - WEEK * _WEEKS, this_week - WEEK)):
        await counters.add(site.store.activity, monday, _week(number / (_WEEKS - 1), chance))


def _week(progress: float, chance: random.Random) -> dict[CounterKey, int]:
    """`progress` runs from 0 to 1: hosts learn to cache, older clients leave, and logging lingers."""

    def about(first: float, last: float, spread: float = 0.08) -> int:
        return round((first + (last - first) * progress) * chance.uniform(1 - spread, 1 + spread))

    modern, misses = about(9000, 21000), about(2600, 900, 0.15)
    failures = about(16, 4, 0.6)
    return {
        (INVENTED, "", ""): 1,
        ("modern", "tools/call", _HOST): modern,
        ("legacy", "tools/call", _DESKTOP): about(5200, 700),
        ("legacy", "tools/call", _LENDER): about(900, 260),
        ("legacy name", "Desktop Chat (invented)", _DESKTOP): 1,
        ("legacy name", "Lender Portal (invented)", _LENDER): 1,
        ("cache", "hit", _HOST): about(1200, 5600),
        ("cache", "miss:expired", _HOST): misses - misses // 5,
        ("cache", "miss:changed", _HOST): misses // 5,
        ("list", "within ttl", _DESKTOP): about(700, 120),
        ("list", "after ttl", _DESKTOP): about(260, 90),
        ("routing", "right", ""): modern - failures,
        ("routing", "wrong pool", ""): failures,
        ("deprecated", "tasks/list", _DESKTOP): about(420, 110),
        ("deprecated", "logging", _LENDER): about(90, 130, 0.04),
    }


DEMO_ADMIN = "demo-admin"
_LINK_SECONDS = 24 * 3600


async def prepare_dashboard(site: Site) -> str:
    """Gives the site a past and an admin, and returns the path of their one-time link."""
    async with open_site(site) as loaded:
        now = loaded.services.clock()
        await invent_history(loaded)
        await add_users(loaded.store.records, [User(DEMO_ADMIN, ADMIN_ROLE, now)])
        link = (await sign_in_link(operator_on(loaded), DEMO_ADMIN, _LINK_SECONDS)).link
        return f"{link}?next=/admin/figures"
