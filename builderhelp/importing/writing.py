"""Moves staged rows into the store, as generations that no reader sees until they are published."""

from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Sequence
from contextlib import asynccontextmanager
from itertools import chain

import msgspec

from builderhelp.engine.search.indexing import Indexer, KeyedBlocks
from builderhelp.importing.aside import Aside
from builderhelp.importing.staging import Staging
from builderhelp.loading.open_site import OpenSite
from builderhelp.store import imports
from builderhelp.store.database import Database
from builderhelp.store.imports import BlockRow, Generation
from builderhelp.store.revocations import erased_customers
from builderhelp.store.search_index import begin_index, finish_index, write_index

Watcher = Callable[[Sequence[BlockRow], Sequence[int]], Awaitable[None]]


class _IndexAside:
    """Each chunk is indexed while the next is stored."""

    def __init__(self, database: Database, indexer: Indexer, aside: Aside) -> None:
        self._database, self._index, self._aside = database, indexer.index, aside
        aside.begin(indexer)

    async def add(self, blocks: KeyedBlocks | None) -> None:
        self._aside.give(blocks)
        await write_index(self._database, chain.from_iterable(self._aside.take(everything=blocks is None)))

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

    async def write(self, draft: Generation, aside: Aside, watch: Watcher | None = None) -> Generation:
        """`watch` sees each chunk of blocks and their numbers of rows, in a dry run too."""
        database, jurisdiction, number = self._site.store.records, draft.jurisdiction, draft.id
        index = None
        if not self._dry_run:
            number = await imports.begin(database, self._source, jurisdiction, self._site.services.clock())
            self.begun.append(number)
            if jurisdiction and self._searched:
                index = _IndexAside(database, await begin_index(database, number, self._searched), aside)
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
        self.rows_of_erased += draft.row_count - row_count
        elsewhere = tuple(sorted(covered - {jurisdiction}))
        return msgspec.structs.replace(draft, id=number, row_count=row_count, also_covers=elsewhere)


@asynccontextmanager
async def writing(
    site: OpenSite, source: str, staging: Staging, searched: Collection[str], dry_run: bool = False
) -> AsyncIterator[Writer]:
    """For one who has the turn to import. What is not published by the end is cleared away."""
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
