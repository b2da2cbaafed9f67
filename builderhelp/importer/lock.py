"""One import at a time on a site."""

import asyncio
import sqlite3
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing

from builderhelp.api.errors import SiteError
from builderhelp.importer.options import Progress, quietly
from builderhelp.site.folder import Site

_PATIENCE_SECONDS = 1800
_RETRY_SECONDS = 0.05


@asynccontextmanager
async def import_lock(site: Site, progress: Progress = quietly) -> AsyncIterator[None]:
    # SQLite's file lock works on every system, and goes with a process that is killed.
    with closing(sqlite3.connect(site.data / "import.lock", timeout=0, isolation_level=None)) as lock:
        for _ in range(int(_PATIENCE_SECONDS / _RETRY_SECONDS)):
            try:
                lock.execute("BEGIN IMMEDIATE")
                break
            except sqlite3.OperationalError as error:
                if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                    raise SiteError(f"data/import.lock cannot be locked: {error}.") from None
                progress("Waiting for another import", 0)
                await asyncio.sleep(_RETRY_SECONDS)
        else:
            raise SiteError(f"Another import has run for over {_PATIENCE_SECONDS // 60} minutes. Try later.")
        yield
