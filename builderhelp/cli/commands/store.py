"""Move the store to PostgreSQL, and look after what replicas share."""

from datetime import UTC, datetime

import click

from builderhelp.api.errors import SiteError, suggest
from builderhelp.cli.options import on_site
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.site.folder import Site
from builderhelp.sources.definition import source_path
from builderhelp.store.opening import RECORDS_FILE, checked_place, open_store
from builderhelp.store.records.catalog_state import clear_incident, list_incidents
from builderhelp.store.records.definitions import digest_of
from builderhelp.store.records.imports import read_imported_sources


@click.group("store", help=__doc__)
def command() -> None:
    pass


@command.command()
@click.argument("url", required=False)
@on_site
async def move(site: Site, url: str | None) -> None:
    """Copy everything from SQLite into the empty database at URL, or else at database_url."""
    url = url or site.settings().database_url
    if not url:
        raise SiteError("Name the database: builderhelp store move postgresql://USER@HOST/DATABASE")
    place = checked_place(url)
    if not (site.data / RECORDS_FILE).exists():
        raise SiteError(f"There is no data/{RECORDS_FILE} to move. Just set database_url.")
    async with open_store(site.data, None, site.secret()):
        pass  # checks the key, and brings the tables up to date
    from builderhelp.store.transfer import move_to_postgres  # its driver is an extra

    await move_to_postgres(site.data, url, lambda table, rows: note(f"{table}: {rows:,} rows"))
    click.echo(f"Moved the store to {place}. The files in data/ are no longer used. Give each replica:")
    click.echo("  BUILDERHELP_DATABASE_URL  that database's URL, or database_url in builderhelp.toml")
    click.echo("  BUILDERHELP_SECRET_KEY    this site's key, which is in data/secret.key unless you set it")


@command.command()
@on_site
async def pull(site: Site) -> None:
    """Write the imported sources' definitions from the store into sources/."""
    async with site.open_store() as store:
        if not store.records.is_shared:
            raise SiteError("This site is on SQLite, where the files in sources/ are the only copies.")
        imported = await read_imported_sources(store.records)
    for name, source in imported.items():
        relative = source_path(name)
        path = site.folder / relative
        text = site.read(relative) if path.exists() else None
        if text == source.definition:
            continue
        if text is not None and digest_of(text) not in source.superseded:
            path.with_suffix(".toml.old").write_text(text, encoding="utf-8")
            note(f"{relative} had changes that the store lacks, and is kept as {relative}.old.")
        site.write(relative, source.definition)
        click.echo(relative)


@command.command()
@click.option("--clear", "mended", metavar="URI", help="Let this resource claim to be public again.")
@json_option
@on_site
async def incidents(site: Site, mended: str | None, as_json: bool) -> None:
    """List the resources that the contamination guard has forced to private."""
    async with site.open_store() as store:
        if mended is not None:
            known = [incident.resource for incident in await list_incidents(store.records)]
            if mended not in known:
                raise SiteError(f'No incident for "{mended}". {suggest(mended, known)}')
            await clear_incident(store.records, mended)
        found = await list_incidents(store.records)
    rows = [
        {
            "resource": one.resource,
            "at": datetime.fromtimestamp(int(one.at), UTC).isoformat(),
            "reason": one.reason,
        }
        for one in found
    ]
    if as_json:
        print_json(rows)
    else:
        print_table(["RESOURCE", "AT", "REASON"], [list(row.values()) for row in rows])
