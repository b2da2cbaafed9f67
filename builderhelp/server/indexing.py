"""Indexes documents while the server runs, in one worker of all its replicas."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing

import structlog

from builderhelp.admin.documents import Indexer, sources_with_files
from builderhelp.site.open_site import OpenSite

log = structlog.get_logger()

TURN_SECONDS = 10  # of reading, between two looks at the folders
_REST = 30  # times as long as a look took, so that a large share is not walked without pause


async def keep_indexing(site: OpenSite, is_chosen: Callable[[], Awaitable[bool]]) -> None:
    """Until cancelled. Folders are polled, since a network share gives no notice of changes."""
    logged: set[str] = set()
    may_hold_text = True  # of a source that has been removed
    pause = least = site.services.limits.document_poll_seconds
    async with aclosing(Indexer(site)) as indexer:
        while True:
            await asyncio.sleep(pause)
            pause, has_sources = least, bool(sources_with_files(site))
            try:
                if not ((has_sources or may_hold_text) and await is_chosen()):
                    await indexer.aclose()
                    continue
                report = await indexer.run(TURN_SECONDS)
            except Exception as error:
                faults = {f"{type(error).__name__}: {error}"[:500]}
            else:
                faults, may_hold_text = {*report.outages, *report.faults}, has_sources
                pause = max(least, _REST * report.looking_seconds) if report.is_finished else 0
                if report.read:
                    log.info("documents indexed", files=report.read)
            if faults and pause:
                pause = max(pause, TURN_SECONDS)
            for fault in faults - logged:  # once for each outage
                log.warning("documents could not all be indexed, and will be tried again", detail=fault)
            logged = faults
