"""`refresh`. Run as a module, it is the process that the server starts for `refresh_every`."""

import asyncio
import sys
from pathlib import Path

import click
import msgspec

from builderhelp.admin.operator import open_operator
from builderhelp.admin.refresh import refresh
from builderhelp.api import SiteError
from builderhelp.cli.imports import without_collecting
from builderhelp.cli.options import on_site
from builderhelp.cli.printing import json_option, note, print_json, printable
from builderhelp.site.folder import Site, find_site
from builderhelp.site.logs import configure_logs
from builderhelp.store.activity.refreshes import Outcome


async def _refreshed(site: Site, names: tuple[str, ...], waits: bool) -> Outcome | None:
    async with open_operator(site) as operator:  # a broken part is in the outcome, so needs no warning
        with without_collecting():
            return await refresh(operator, names, waits=waits)


def _indented(name: str, text: str) -> str:
    return "\n  ".join(map(printable, f"{name}: {text}".split("\n")))


@click.command("refresh")
@click.argument("names", metavar="[NAME]...", nargs=-1)
@json_option
@on_site
async def refresh_(site: Site, names: tuple[str, ...], as_json: bool) -> None:
    """Read each source and the customer list again from where they last came, sync live copies,
    and index documents.

    NAME is a source, or `customers`. Only faults and warnings go to stderr.
    """
    outcome = await _refreshed(site, names, waits=True)
    assert outcome is not None
    if as_json:
        print_json({"ok": outcome.is_clean, "summary": outcome.summary, "steps": outcome.steps})
    for step in outcome.steps:
        if not (as_json or step.is_fault):
            click.echo(_indented(step.name, f"{step.state.capitalize()}. {step.detail}".strip()))
        for trouble in step.troubles:
            note(_indented(step.name, trouble))
    if not outcome.is_clean:
        note(f"Refresh: {outcome.summary}.")
        raise click.exceptions.Exit(1 if any(step.is_fault for step in outcome.steps) else 0)
    if not as_json:
        click.echo(f"Refresh: {outcome.summary}.")


if __name__ == "__main__":
    configure_logs()
    try:
        click.echo(
            msgspec.json.encode(asyncio.run(_refreshed(find_site(Path(sys.argv[1])), (), waits=False)))
        )
    except SiteError as error:
        sys.exit(" ".join(str(error).splitlines()))
