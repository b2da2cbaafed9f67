"""What the commands that work on a site have in common."""

import asyncio
import functools
import inspect
from collections.abc import AsyncIterator, Callable, Iterable, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import click
import msgspec

from builderhelp.loading.open_site import OpenSite, open_site
from builderhelp.loading.site import Site, find_site

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def on_site(function: Callable[..., Any]) -> Callable[..., Any]:
    """Adds --site, passes the `Site` first, and runs the function to its end if it is async."""

    @click.option("--site", "folder", type=click.Path(path_type=Path), help="The site's folder.")
    @functools.wraps(function)
    def command(folder: Path | None, **arguments: Any) -> None:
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


def note(text: str) -> None:
    click.echo(text, err=True)


def print_json(value: object) -> None:
    click.echo(msgspec.json.format(msgspec.json.Encoder(decimal_format="number").encode(value)).decode())


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Plain columns, never wrapped or cut, so that the output can be searched."""
    lines = [list(headings), *([_plain(cell) for cell in row] for row in rows)]
    widths = [max(len(line[column]) for line in lines) for column in range(len(headings))]
    for line in lines:
        click.echo("  ".join(map(str.ljust, line, widths)).rstrip())


def _plain(cell: object) -> str:
    """Stored text cannot move the cursor or forge a line."""
    text = "" if cell is None else str(cell)
    return text if text.isprintable() else ascii(text)[1:-1]
