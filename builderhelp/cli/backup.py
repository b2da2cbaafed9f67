"""`backup` and `restore`."""

import asyncio
import os
from pathlib import Path

import click

from builderhelp.admin.backup import back_up
from builderhelp.admin.operator import Operator
from builderhelp.admin.restore import Restored, restore
from builderhelp.cli.options import operating
from builderhelp.cli.printing import grant_row, json_option, note, print_json, print_table
from builderhelp.site.folder import Site, site_folder


@click.command("backup")
@click.argument("file", required=False, type=click.Path(path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace FILE, once the new backup is whole.")
@operating
async def backup(operator: Operator, file: Path | None, overwrite: bool) -> None:
    """Save the whole site in FILE, or else in a new file under data/backups, and print its path."""
    file = await back_up(operator, file, overwrite)
    note(
        "It holds the settings, sources, policies, plugins, records, audit trail and secret key, "
        "unencrypted. Keep a copy on another machine, as privately as the site itself.\n"
        "It leaves out documents folders, spreadsheets, live back ends, installed plugins "
        "and settings given by the environment."
    )
    click.echo(file)


@click.command("restore")
@click.argument("file", type=click.Path(path_type=Path, exists=True, dir_okay=False))
@click.option(
    "--site", "folder", type=click.Path(path_type=Path), help="The site's folder, which may be new."
)
@click.option("--replace", is_flag=True, help="Replace a site that has a store, after saving it.")
@json_option
def restore_(file: Path, folder: Path | None, replace: bool, as_json: bool) -> None:
    """Bring a site back from FILE, with the server stopped. Every earlier token and session ends."""
    site = Site(site_folder(folder or click.get_current_context().obj), dict(os.environ))
    restored = asyncio.run(restore(file, site, replace=replace))
    lists = _lists(restored)
    if as_json:
        print_json({"made_at": restored.manifest.made_at, "way_back": _way_back(restored), **lists})
    else:
        click.echo(f"Restored {site.folder} as it was at {restored.manifest.made_at}.")
        for title, rows in lists.items():
            click.echo(f"\n{title.capitalize()}: {len(rows) or 'none'}")
            if rows:
                print_table([name.capitalize() for name in rows[0]], [list(row.values()) for row in rows])
    note(
        "Every earlier token, session and invitation has ended. Access that was taken away since the backup "
        "is back, as are old passwords and client secrets: read these lists before you serve."
    )
    if restored.erased_since:
        note(f"Erased since the backup, and now back: {', '.join(restored.erased_since)}. Erase them again.")
    if restored.way_back:
        note(f"What was here is saved in {restored.way_back}.")


def _way_back(restored: Restored) -> str | None:
    return None if restored.way_back is None else str(restored.way_back)


def _lists(restored: Restored) -> dict[str, list[dict[str, object]]]:
    return {
        "users": [{"name": user.name, "role": user.role, "status": user.status} for user in restored.users],
        "clients": [{"id": one.id, "name": one.name, "role": one.role} for one in restored.clients],
        "grants": list(map(grant_row, restored.grants)),
        "plugins": [{"file": name} for name in restored.manifest.files if name.startswith("plugins/")],
    }
