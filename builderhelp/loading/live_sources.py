"""Sources that a driver serves from where their records live."""

from collections.abc import Collection, Mapping

from builderhelp.api.drivers import Driver
from builderhelp.api.errors import suggest
from builderhelp.engine.snapshot import Snapshot
from builderhelp.engine.sources import Source
from builderhelp.engine.trail import Trail
from builderhelp.loading.site import Site
from builderhelp.loading.source_file import SourceFile
from builderhelp.store.imports import ImportedSource
from builderhelp.store.opening import Store


class LiveSources:
    """Keeps each source's connections and cache from one snapshot to the next."""

    def __init__(self, site: Site, store: Store, trail: Trail) -> None:
        self._trail = trail
        self._site = site
        self._store = store

    def parts(
        self,
        source: SourceFile,
        copy: ImportedSource | None,
        drivers: Mapping[str, Driver],
        labels: Collection[str],
    ) -> list[Source]:
        """Does no I/O. `copy` holds any rows in the store under this source's name."""
        name = source.definition.driver
        raise source.file.error(f'No driver "{name}". {suggest(name, drivers)}', "driver")

    async def keep_only(self, snapshot: Snapshot | None) -> None:
        """Lets go of what `snapshot` does not use; with None, of everything."""
