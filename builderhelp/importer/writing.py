"""Moves staged rows into the store, as generations that no reader sees until they are published."""

import asyncio
from collections import defaultdict
from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from itertools import chain

import msgspec
from msgspec import Struct

from builderhelp.api import Geometry, Kind
from builderhelp.engine.block_format import encode
from builderhelp.engine.search.indexing import Indexer, KeyedBlocks
from builderhelp.importer.helper_process import Helper
from builderhelp.importer.plan import BY_CUSTOMER
from builderhelp.importer.safeguards import refuse_shrinking
from builderhelp.importer.staging import StagedRow, Staging, open_staging
from builderhelp.site.folder import import_lock
from builderhelp.site.open_site import OpenSite
from builderhelp.sources.definition import SourceFile
from builderhelp.sources.live.polygons import raw_shapes
from builderhelp.store.auth.revocations import erased_customers
from builderhelp.store.backends.database import Database
from builderhelp.store.records import imports
from builderhelp.store.records.aliases import renamed_ids
from builderhelp.store.records.imports import BlockRow, Generation, Publication
from builderhelp.store.records.outlines import write_outlines
from builderhelp.store.search_index import begin_index, finish_index, write_index
from builderhelp.values.toml_file import blaming

Watcher = Callable[[Sequence[BlockRow], Sequence[int]], Awaitable[None]]


class _HelperIndex:
    """Each chunk is indexed while the next is stored."""

    def __init__(self, database: Database, indexer: Indexer, helper: Helper) -> None:
        self._database, self._index, self._helper = database, indexer.index, helper
        helper.begin(indexer)

    async def add(self, blocks: KeyedBlocks | None) -> None:
        self._helper.give(blocks)
        await write_index(self._database, chain.from_iterable(self._helper.take(everything=blocks is None)))

    async def finish(self) -> None:
        await self.add(None)
        await finish_index(self._database, self._index)


class Writer:
    def __init__(
        self, site: OpenSite, source: str, staging: Staging, searched: Collection[str], dry_run: bool
    ) -> None:
        self._site, self._source, self._staging, self._dry_run = site, source, staging, dry_run
        self._searched = searched
        self.begun: list[int] = []
        self.rows_of_erased = 0

    async def write(self, draft: Generation, helper: Helper, watch: Watcher | None = None) -> Generation:
        """`watch` sees each chunk of blocks and their numbers of rows, in a dry run too."""
        database, jurisdiction, number = self._site.store.records, draft.jurisdiction, draft.id
        index = None
        if not self._dry_run:
            number = await imports.begin(database, self._source, jurisdiction, self._site.services.clock())
            self.begun.append(number)
            if jurisdiction and self._searched:
                index = _HelperIndex(database, await begin_index(database, number, self._searched), helper)
        covered: set[str] = set()
        last_key = None
        is_erased, row_count = await erased_customers(database), draft.row_count
        for chunk in self._staging.blocks(jurisdiction, number):
            blocks, sizes = chunk
            if is_erased is not None:  # an old file must not bring them back
                blocks, sizes = [], []
                for (_, key, at, customer, body), size in zip(*chunk, strict=True):
                    if not is_erased(customer or key):
                        blocks.append((number, key, at if key == last_key else 0, customer, body))
                        sizes.append(size)
                        last_key = key  # a key's first block is at 0, whichever it now is
                row_count -= sum(chunk[1]) - sum(sizes)
            if not self._dry_run:
                await imports.write_blocks(database, blocks)
            if index and blocks:
                await index.add(([block[1] for block in blocks], b",".join([block[4] for block in blocks])))
            if watch and blocks:
                await watch(blocks, sizes)
            # The keys are in order, so only a chunk that starts or ends elsewhere has any from elsewhere.
            if (
                jurisdiction
                and blocks
                and not all(blocks[end][1].startswith(f"{jurisdiction}:") for end in (0, -1))
            ):
                covered.update(block[1].partition(":")[0] for block in blocks)
        if index:
            await index.finish()
        for shapes in self._staging.outlines.chunks(jurisdiction, number, is_erased):
            if not self._dry_run:
                await write_outlines(database, shapes)
        self.rows_of_erased += draft.row_count - row_count
        elsewhere = tuple(sorted(covered - {jurisdiction}))
        return msgspec.structs.replace(draft, id=number, row_count=row_count, also_covers=elsewhere)


@asynccontextmanager
async def writing(
    site: OpenSite, source: str, staging: Staging, searched: Collection[str], dry_run: bool = False
) -> AsyncIterator[Writer]:
    """For one who holds the import lock. What is not published by the end is cleared away."""
    database = site.store.records
    if not dry_run:
        await imports.purge(database, site.services.clock())
    writer = Writer(site, source, staging, searched, dry_run)
    try:
        yield writer
    except BaseException:
        for generation in writer.begun:
            await imports.discard(database, generation)
        raise
    if not dry_run:
        await imports.purge(database, site.services.clock())


class KeyedRow(Struct, frozen=True, gc=False):
    key: str  # a full parcel id, or a customer's id
    customer: str | None
    fields: Mapping[str, object]  # by field name, without empty cells
    order: str = ""  # the greatest comes first
    geometry: Geometry | None = None


def _stage_shapes(
    staging: Staging, place: str, lines: range, batch: Sequence[KeyedRow], renamed: Mapping[str, str]
) -> None:
    shapes = raw_shapes([row.geometry for row in batch])
    staging.outlines.add(lines, shapes, lambda line: batch[line - lines.start].key)
    keys = (renamed.get(row.key, row.key) for row in batch)
    staging.outlines.place(place, lines, keys, (row.customer or "" for row in batch))


async def import_rows(
    site: OpenSite,
    source: SourceFile,
    batches: AsyncIterable[Sequence[KeyedRow]],
    *,
    kinds: Mapping[str, Kind] | None = None,
    searched: Collection[str] = (),
    force: bool = False,
) -> int:
    """Replaces the rows kept under the source's name, and returns their number. Its file is not touched."""
    database, definition, started = site.store.records, source.definition, site.services.clock()
    renamed = await renamed_ids(database) if definition.parcel else {}
    place = definition.jurisdiction if definition.parcel else BY_CUSTOMER
    with open_staging() as staging:
        if place is not None:
            staging.add(place, ())
        read = 0
        async for batch in batches:
            lines, read = range(read + 1, read + len(batch) + 1), read + len(batch)
            if place and any(row.geometry for row in batch):
                with blaming(source.file.path):
                    await asyncio.to_thread(_stage_shapes, staging, place, lines, batch, renamed)
            staged: defaultdict[str, list[StagedRow]] = defaultdict(list)
            for row in batch:
                staged[row.key.partition(":")[0] if place is None else place].append(
                    (
                        renamed.get(row.key, row.key),
                        row.order,
                        row.customer or "",
                        encode(row.fields).decode(),
                    )
                )
            for jurisdiction, rows in staged.items():
                staging.add(jurisdiction, rows)
        async with import_lock(site.site), writing(site, source.name, staging, searched) as writer:
            found = (await imports.read_imported_sources(database)).get(source.name)
            if not force:
                with blaming(source.file.path):
                    refuse_shrinking(
                        staging.counts, {one.jurisdiction: one for one in found.generations} if found else {}
                    )
            rules = tuple(definition.id_rules)
            written = [
                await writer.write(
                    Generation(
                        0,
                        jurisdiction,
                        started,
                        count,
                        kinds or {},
                        id_rules=rules,
                        layer=staging.outlines.layer(jurisdiction),
                    ),
                    Helper(),
                )
                for jurisdiction, count in sorted(staging.counts.items())
            ]
            publication = Publication(
                source=source.name,
                definition=source.file.text,
                written=written,
                found=found,
                definition_before=None,
            )
            await imports.publish(database, publication, site.services.clock())
        return staging.counts.total()
