"""What the commands that work on a site have in common."""

import asyncio
import functools
import inspect
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import click

from builderhelp.cli.printing import note
from builderhelp.server.logs import configure_logs
from builderhelp.site.folder import Site, find_site
from builderhelp.site.open_site import OpenSite, open_site


def on_site(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --site, passes the `Site` first, and runs the function to its end if it is async."""

    @click.option("--site", "folder", type=click.Path(path_type=Path), help="The site's folder.")
    @functools.wraps(function)
    def command(folder: Path | None, **arguments: Any) -> None:
        configure_logs()
        outcome = function(find_site(folder or click.get_current_context().obj), **arguments)
        if inspect.iscoroutine(outcome):
            asyncio.run(outcome)

    return command


@asynccontextmanager
async def opened(site: Site, *, starts_plugins: bool = False) -> AsyncIterator[OpenSite]:
    """The site less any broken part, which is named on stderr."""
    async with open_site(site, starts_plugins=starts_plugins) as loaded:
        for problem in loaded.loader.problems:
            note(f"Warning: left out {problem}")
        yield loaded
