"""Imports an uploaded file in a process of its own, so that none can stall a worker or swell its memory."""

import asyncio
import os
import sys
import tempfile
import threading
from contextlib import redirect_stdout
from pathlib import Path

import msgspec
import structlog
from msgspec import Struct

from builderhelp.admin.operator import Operator, operator_on
from builderhelp.admin.sources import import_source
from builderhelp.api import CallRecord, SiteError
from builderhelp.engine.timeouts import run_module
from builderhelp.importer.options import ImportOptions
from builderhelp.importer.report import ImportReport
from builderhelp.importer.summary import import_summary
from builderhelp.site.folder import Site, find_site
from builderhelp.site.logs import configure_logs
from builderhelp.site.open_site import open_site
from builderhelp.store.activity.uploads import copy_upload
from builderhelp.values.toml_file import blaming

log = structlog.get_logger()

_running = threading.BoundedSemaphore(2)


class SampledColumn(Struct, frozen=True):
    heading: str
    field: str
    examples: list[str]


class Order(Struct, frozen=True):
    options: ImportOptions
    columns_only: bool
    person: str | None = None


class UploadOutcome(Struct, kw_only=True):
    columns: list[SampledColumn] = []  # none if the file cannot be read
    report: ImportReport | None = None
    summary: list[str] = []
    error: str | None = None
    records: list[CallRecord] = []  # for the audit trail


async def import_upload(
    operator: Operator, upload_id: str, options: ImportOptions, columns_only: bool
) -> UploadOutcome:
    """The file in `options` has its name, and as yet no folder."""
    assert operator.person is not None and operator.buffer is not None
    if not _running.acquire(blocking=False):
        return UploadOutcome(error="Other files are being imported. Try again in a minute.")
    try:
        with tempfile.TemporaryDirectory(prefix="builderhelp-upload-") as folder:
            path = Path(folder) / options.files[0]
            options = msgspec.structs.replace(options, files=(str(path),), is_upload=True)
            with path.open("wb") as file:
                if not await copy_upload(
                    operator.store.activity, upload_id, operator.person, operator.clock(), file
                ):
                    raise SiteError(
                        "That upload has expired, or a later one took its place. Upload it again."
                    )
            outcome = await _run(operator.folder, Order(options, columns_only, operator.person))
    finally:
        _running.release()
    operator.buffer.records += outcome.records
    return outcome


async def _run(site: Site, order: Order) -> UploadOutcome:
    seconds = site.limits.upload_import_seconds
    # Its scratch files go beside the upload, and so are removed with it even if the process is killed.
    env = {**site.environment, "TMPDIR": str(Path(order.options.files[0]).parent)}
    try:
        process = await run_module(__name__, str(site.folder), seconds, msgspec.json.encode(order), env)
    except TimeoutError:
        return UploadOutcome(
            error=f"Stopped after {seconds / 60:g} minutes. Use `builderhelp import` for this file."
        )
    if process.returncode:
        log.error(
            "import failed", status=process.returncode, stderr=process.stderr[-4000:].decode(errors="replace")
        )
        return UploadOutcome(error="The import stopped unexpectedly. The server's log has the cause.")
    return msgspec.json.decode(process.stdout, type=UploadOutcome)


_EXAMPLES, _EXAMPLE_LENGTH = 3, 40


def _columns(options: ImportOptions) -> list[SampledColumn]:
    # A worker, which only starts this process, is spared the spreadsheet readers.
    from builderhelp.importer.formats.files import open_grid
    from builderhelp.importer.formats.table import read_table

    path = Path(options.files[0])
    with blaming(path.name), open_grid(path, (), options.sheet) as grid:
        table = read_table(grid, ())
        first = next(table.batches, None)
    cells = first.columns if first else [[] for _ in table.columns]
    examples = ([cell[:_EXAMPLE_LENGTH] for cell in dict.fromkeys(column) if cell] for column in cells)
    return [
        SampledColumn(column.heading, column.field, some[:_EXAMPLES])
        for column, some in zip(table.columns, examples, strict=True)
    ]


async def _carry_out(folder: Path, order: Order) -> UploadOutcome:
    outcome = UploadOutcome()
    try:
        outcome.columns = _columns(order.options)
        if not order.columns_only:
            async with open_site(find_site(folder)) as site:
                operator = operator_on(site, order.person, site.services.audit_buffer)
                outcome.report = await import_source(operator, order.options)
                outcome.records = site.services.audit_buffer.records
            # The page has a table for who sees what.
            outcome.summary = list(import_summary(msgspec.structs.replace(outcome.report, visibility=None)))
            outcome.summary += outcome.report.warnings
    except SiteError as error:
        outcome.error = str(error)
    return outcome


if __name__ == "__main__":
    configure_logs()
    os.nice(5)  # callers come first
    order = msgspec.json.decode(sys.stdin.buffer.read(), type=Order)
    with redirect_stdout(sys.stderr):  # a plugin may print
        result = asyncio.run(_carry_out(Path(sys.argv[1]), order))
    sys.stdout.buffer.write(msgspec.json.encode(result))
