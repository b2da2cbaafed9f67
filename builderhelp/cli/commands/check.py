"""Verify a site before a deploy: its files, its policies, and that no customer sees another's data."""

import sys
from contextlib import redirect_stdout

import click
from structlog.testing import capture_logs

from builderhelp.api.errors import SiteError
from builderhelp.check.verify import verify
from builderhelp.cli.options import on_site
from builderhelp.cli.printing import json_option, note, print_json
from builderhelp.site.folder import Site
from builderhelp.values.wording import counted


@click.command("check", help=f"{__doc__} It changes nothing, and calls no tool that writes.")
@json_option
@on_site
async def command(site: Site, as_json: bool) -> None:
    # A plugin may print, and one that fails on the probe's ids would log a trace for each call.
    with redirect_stdout(sys.stderr), capture_logs():
        report = await verify(site)
    if as_json:
        print_json(report)
    else:
        for line in report.verified:
            click.echo(line)
        for warning in report.warnings:
            note(f"Warning: {warning}")
    if not report.ok:
        found = counted(len(report.problems), "problem")
        raise SiteError("\n".join([f"The check found {found}.", *report.problems]))
    if not as_json:
        click.echo("The site passes.")
