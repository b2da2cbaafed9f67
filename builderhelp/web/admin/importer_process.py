"""The process that importer.py starts: an order on stdin, and its outcome on stdout."""

import asyncio
import os
import sys
from contextlib import redirect_stdout
from pathlib import Path

import msgspec

from builderhelp.api.errors import SiteError
from builderhelp.importer.formats.files import open_grid
from builderhelp.importer.formats.table import read_table
from builderhelp.importer.options import ImportOptions
from builderhelp.importer.passes import blaming
from builderhelp.importer.pipeline import import_file
from builderhelp.importer.summary import import_summary
from builderhelp.site.folder import find_site
from builderhelp.site.open_site import open_site
from builderhelp.web.admin.importer import Order, Outcome, SampledColumn, read_order

_EXAMPLES, _EXAMPLE_LENGTH = 3, 40


def _columns(options: ImportOptions) -> list[SampledColumn]:
    with blaming(options.file.name), open_grid(options.file, (), options.sheet) as grid:
        table = read_table(grid, ())
        first = next(table.batches, None)
    cells = first.columns if first else [[] for _ in table.columns]
    examples = ([cell[:_EXAMPLE_LENGTH] for cell in dict.fromkeys(column) if cell] for column in cells)
    return [
        SampledColumn(column.heading, column.field, some[:_EXAMPLES])
        for column, some in zip(table.columns, examples, strict=True)
    ]


async def _carry_out(folder: Path, order: Order) -> Outcome:
    outcome = Outcome()
    try:
        outcome.columns = _columns(order.options)
        if not order.columns_only:
            async with open_site(find_site(folder)) as site:
                outcome.report = await import_file(site, order.options)
            # The page has a table for who sees what.
            outcome.summary = list(import_summary(msgspec.structs.replace(outcome.report, visibility=None)))
    except SiteError as error:
        outcome.error = str(error)
    return outcome


if __name__ == "__main__":
    if hasattr(os, "nice"):
        os.nice(5)  # callers come first
    with redirect_stdout(sys.stderr):  # a plugin may print
        result = asyncio.run(_carry_out(Path(sys.argv[1]), read_order(sys.stdin.buffer.read())))
    sys.stdout.buffer.write(msgspec.json.encode(result))
