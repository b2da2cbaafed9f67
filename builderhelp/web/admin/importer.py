"""Runs an import in a process of its own, so that no file can stall a worker or swell its memory."""

import asyncio
import sys
import threading
from pathlib import Path

import msgspec
import structlog
from msgspec import Struct

from builderhelp.importer.options import ImportOptions
from builderhelp.importer.report import ImportReport
from builderhelp.site.folder import Site

log = structlog.get_logger()

IMPORT_SECONDS = 600
_turns = threading.BoundedSemaphore(2)


class SampledColumn(Struct, frozen=True):
    heading: str
    field: str
    examples: list[str]


class Order(Struct, frozen=True):
    options: ImportOptions
    columns_only: bool


class Outcome(Struct, kw_only=True):
    columns: list[SampledColumn] = []  # none if the file cannot be read
    report: ImportReport | None = None
    summary: list[str] = []
    error: str | None = None


async def run_import(site: Site, order: Order) -> Outcome:
    if not _turns.acquire(blocking=False):
        return Outcome(error="Other files are being imported. Try again in a minute.")
    try:
        return await _run(site, order)
    finally:
        _turns.release()


async def _run(site: Site, order: Order) -> Outcome:
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "builderhelp.web.admin.importer_process", site.folder),
        # Its scratch files go beside the upload, and so are removed with it even if the process is killed.
        env={**site.environment, "TMPDIR": str(order.options.file.parent)},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    try:
        async with asyncio.timeout(IMPORT_SECONDS):
            answer, complaint = await process.communicate(msgspec.json.encode(order, enc_hook=str))
    except TimeoutError:
        return Outcome(
            error=f"Stopped after {IMPORT_SECONDS // 60} minutes. Use `builderhelp import` for this file."
        )
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        log.error(
            "import failed", status=process.returncode, stderr=complaint[-4000:].decode(errors="replace")
        )
        return Outcome(error="The import stopped unexpectedly. The server's log has the cause.")
    return msgspec.json.decode(answer, type=Outcome)


def read_order(encoded: bytes) -> Order:
    return msgspec.json.decode(encoded, type=Order, dec_hook=lambda _, path: Path(path))
