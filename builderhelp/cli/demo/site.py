"""Builds the demo's site as an office would build its own: templates, spreadsheets, imports and links."""

import re
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

from msgspec.structs import replace

from builderhelp.access.reach import Link
from builderhelp.cli.demo import builder, county, papers
from builderhelp.cli.demo.homes import (
    BUILDER,
    CUSTOMERS,
    HOMES,
    JURISDICTION,
    RESOLD,
    RESOLD_DAYS_AGO,
    SECOND_OWNER,
    SPLIT_LOTS,
    SPLIT_TRACT,
)
from builderhelp.importing.options import ImportOptions
from builderhelp.importing.pipeline import import_file
from builderhelp.importing.templates import Template, template_named
from builderhelp.loading.open_site import OpenSite, open_site
from builderhelp.loading.settings import SETTINGS_FILE
from builderhelp.loading.site import Site, create_site
from builderhelp.store import aliases, directory


async def build_demo_site(folder: Path) -> Site:
    """A new site of invented records, dated from today. Its spreadsheets are left in `sheets/`."""
    # The operator's own settings, such as a database's URL, must never receive invented records.
    site = Site(create_site(folder).folder, {})
    settings = site.folder / SETTINGS_FILE
    settings.write_text(f'name = "{BUILDER}"\n\n{settings.read_text(encoding="utf-8")}', encoding="utf-8")
    today = datetime.now(UTC).date()
    documents = _marked_invented(template_named("documents"))
    documents.set_up(site)
    papers.write_documents(site.folder / str(documents.folder))
    async with open_site(site, strict=True, starts_plugins=True) as loaded:
        records = loaded.store.records
        await directory.add_customers(records, CUSTOMERS)
        await directory.link(records, _links(today))
        await _import_sections(loaded, today)
        split_on = SPLIT_LOTS[0].day(today, "Permits", -60)
        await aliases.add_alias(records, SPLIT_TRACT, [lot.parcel_id for lot in SPLIT_LOTS], split_on)
        await papers.write_punch_lists(loaded, today)
    return site


def _links(today: date) -> list[Link]:
    resale = today - timedelta(days=RESOLD_DAYS_AGO)
    first_owners = [
        Link(home.customer, home.parcel_id, until=resale if home is RESOLD else None)
        for home in HOMES
        if home.customer
    ]
    return [*first_owners, Link(SECOND_OWNER, RESOLD.parcel_id, since=resale)]


async def _import_sections(loaded: OpenSite, today: date) -> None:
    sheets = loaded.site.folder / "sheets"
    sheets.mkdir()
    for name, rows_of in (builder.SECTIONS | county.SECTIONS).items():
        homes = [home for home in HOMES if home.number or name not in county.SECTIONS]
        template, sheet = template_named(name), sheets / f"{name}.csv"
        _marked_invented(template).set_up(loaded.site)
        template.write_sheet(
            sheet, [(home.written_id, *row) for home in homes for row in rows_of(home, today)]
        )
        await import_file(loaded, ImportOptions(file=sheet, name=name, jurisdiction=JURISDICTION))


def _marked_invented(template: Template) -> Template:
    """Every section then names its source as invented, in whatever an agent or a book shows."""
    return replace(template, text=re.sub(r'(?m)^(title = ".*)"$', r'\1 (invented)"', template.text))
