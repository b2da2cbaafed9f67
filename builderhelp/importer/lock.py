"""One import, or other change to a site's rows as a whole, at a time."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

from filelock import AsyncFileLock, Timeout

from builderhelp.api.errors import SiteError
from builderhelp.importer.options import Progress, quietly
from builderhelp.site.folder import Site

_PATIENCE_SECONDS = 1800


@asynccontextmanager
async def import_lock(site: Site, progress: Progress = quietly) -> AsyncIterator[None]:
    lock = AsyncFileLock(site.data / "import.lock")  # the system's own, which goes with a killed process
    for _ in range(_PATIENCE_SECONDS):
        with suppress(Timeout):
            await lock.acquire(timeout=1)
            break
        progress("Waiting for another import", 0)
    else:
        raise SiteError(f"Another import has run for over {_PATIENCE_SECONDS // 60} minutes. Try later.")
    try:
        yield
    finally:
        await lock.release()
