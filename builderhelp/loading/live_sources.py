"""Sources that a driver serves from where their records live.

The means of calling out are imported where first used, so that a site of imports alone never loads them.
"""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Collection, Coroutine, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import structlog
from msgspec import Struct
from msgspec.structs import replace

from builderhelp.access.fields import FieldKind
from builderhelp.access.rows import Owner
from builderhelp.api.calling import SourceDown
from builderhelp.api.drivers import Driver
from builderhelp.api.errors import require_known
from builderhelp.api.ids import field_name
from builderhelp.api.offers import Resource
from builderhelp.engine.feeds.surroundings import Surroundings
from builderhelp.engine.snapshot import Snapshot
from builderhelp.engine.sources import Source, Stored
from builderhelp.engine.trail import Trail
from builderhelp.loading.renames import FiledIds, narrowed, renamed_from
from builderhelp.loading.site import Site
from builderhelp.loading.source_file import SourceFile, describe_source
from builderhelp.loading.toml_file import TomlFile
from builderhelp.store.imports import ImportedSource
from builderhelp.store.opening import Store
from builderhelp.store.reading import StoreRecords

if TYPE_CHECKING:
    from builderhelp.engine.feeds.feed import Line
    from builderhelp.engine.feeds.health import Health

log = structlog.get_logger()

_OWNERS: tuple[Owner, ...] = ("parcel", "customer", "staff")
# A change to any other key leaves a copy as true as it was: labels and scope are applied when it is read.
_NO_BEARING_ON_A_COPY = {
    *("scope", "section", "title", "description", "descriptions", "labels", "rows", "customers", "search"),
    *("sums", "in_force_until", "term", "fresh_for", "serve_stale_for", "timeout", "concurrency"),
}


class LiveSource(Struct, frozen=True, eq=False):
    source: SourceFile  # with its driver's defaults
    driver: Driver
    line: Line


class LiveSources:
    """Keeps each source's connections and cache from one snapshot to the next."""

    def __init__(self, site: Site, store: Store, trail: Trail, clock: Callable[[], float]) -> None:
        self._site = site
        self.surroundings = Surroundings(records=StoreRecords(store.records), trail=trail, clock=clock)
        self.serving: dict[str, LiveSource] = {}
        self._opened: list[LiveSource] = []
        self._retired: set[Line] = set()
        self._warmed: set[Line] = set()
        self._tasks: set[asyncio.Task[None]] = set()

    def open(self, source: SourceFile, drivers: Mapping[str, Driver]) -> LiveSource:
        """Does no I/O."""
        from builderhelp.loading.live_file import open_line, with_defaults

        name = source.definition.driver
        with source.file.blame("driver"):
            require_known("driver", name, drivers)
        driver = drivers[name]
        for live in self._opened:
            is_same_file = live.source.name == source.name and live.source.file.text == source.file.text
            if is_same_file and live.driver == driver:
                return live
        source = with_defaults(source, driver)
        live = LiveSource(source, driver, open_line(source, driver, self._site.folder, self.surroundings))
        self._opened.append(live)
        return live

    def sources(
        self,
        source: SourceFile,
        copy: ImportedSource | None,
        filed_ids: FiledIds,
        drivers: Mapping[str, Driver],
        labels: Collection[str],
    ) -> list[Source]:
        """Does no I/O. `copy` holds any rows in the store under this source's name."""
        from builderhelp.engine.feeds.cells import is_amount
        from builderhelp.engine.feeds.feed import LiveFeed

        live = self.open(source, drivers)
        definition, keys = live.source.definition, live.line.back_end.wanted.keys
        kinds: dict[str, FieldKind] = {}
        for field in map(field_name, definition.fields):
            if field in map(field_name, keys.columns):
                kinds[field] = "text"
            elif is_amount(field):
                kinds[field] = "number"
        copies, place = _usable(copy, source), definition.jurisdiction
        sources = [
            describe_source(
                live.source,
                LiveFeed(live.line, owner, copies, place, {} if keys.is_customer else filed_ids),
                labels,
                jurisdictions=None if place is None else {place, *renamed_from({place}, filed_ids)},
                keyed_on_customer=keys.is_customer,
                kinds=kinds,
                owner=owner,
            )
            for owner in (_OWNERS if live.driver.owner_column else (None,))
        ]
        return [replace(narrowed(one, place, filed_ids), copies=copies) for one in sources]

    def resources(self, source: SourceFile, drivers: Mapping[str, Driver]) -> Sequence[Resource]:
        return self.open(source, drivers).line.back_end.reader.resources()

    async def health(self) -> list[Health]:
        """Asks every live source, all at once. It takes at most the longest of their deadlines."""
        from builderhelp.engine.feeds.health import health_of

        return await asyncio.gather(
            *(health_of(live.line, live.source.definition.jurisdiction) for live in self.serving.values())
        )

    def warm_up(self) -> None:
        """Has each new source describe itself, unawaited: a missing column is logged, and no caller waits."""
        lines = {live.line for live in self.serving.values()}
        for line in lines - self._warmed:
            self._start(_describe(line))
        self._warmed = lines

    async def keep_only(self, snapshot: Snapshot | None) -> None:
        """Lets go of what `snapshot` does not use; with None, of everything."""
        used = {getattr(source.origin, "line", None) for source in snapshot.sources} if snapshot else set()
        unused = [live.line for live in self._opened if live.line not in used]
        self._opened = [live for live in self._opened if live.line in used]
        self.serving = {
            live.source.name: live for live in sorted(self._opened, key=lambda one: one.source.name)
        }
        self._retired.update(unused)
        if snapshot is None:
            for task in self._tasks:
                task.cancel()
            closing = (line.close() for line in self._retired)
            await asyncio.gather(*self._tasks, *closing, return_exceptions=True)
            self._retired.clear()
            return
        self.surroundings.timeout, self.surroundings.zone = snapshot.limits.lookup_seconds, snapshot.timezone
        for line in unused:
            self._start(self._retire(line, snapshot.limits.tool_seconds))

    async def _retire(self, line: Line, grace_seconds: float) -> None:
        await asyncio.sleep(grace_seconds)  # calls that began on the last snapshot still use it
        await line.close()
        self._retired.discard(line)

    def _start(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


async def _describe(line: Line) -> None:
    try:
        await line.back_end.shape()
    except SourceDown as fault:
        log.warning("source is not ready", source=line.name, detail=fault.detail)


def _usable(copy: ImportedSource | None, source: SourceFile) -> tuple[Stored, ...]:
    """A copy made under other columns or ids could put a row before the wrong customer, so it is not used."""
    if copy is None:
        return ()
    then, now = TomlFile(source.file.path, copy.definition).data, source.file.data
    if any(then.get(key) != now.get(key) for key in (then.keys() | now.keys()) - _NO_BEARING_ON_A_COPY):
        return ()
    return tuple(Stored(generation.id, generation.imported_at) for generation in copy.generations)
