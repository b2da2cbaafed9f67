"""A worker's way from a file to its text: by its bytes as they are now, and never by its name."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import aclosing
from typing import TYPE_CHECKING, Protocol

import structlog
from cachetools import LRUCache, TTLCache
from msgspec import Struct

from builderhelp.api import File, Files
from builderhelp.documents.extract import Extract, Format, digest_of, format_of, is_current
from builderhelp.documents.extractor import Extractor
from builderhelp.documents.meaning import Model

if TYPE_CHECKING:
    from builderhelp.documents.passages import Searchable

log = structlog.get_logger()

MAX_CACHED_BYTES = 128_000_000
_CACHED_SECONDS = 600
_MAX_DIGESTS = 20_000
_MODEL_PATIENCE_SECONDS = 10
MODEL_RETRY_SECONDS = 300


class StoredText(Struct, frozen=True):
    revision: int
    extract: Extract
    model: str | None
    vectors: bytes | None


class Texts(Protocol):
    async def digest_at(self, source: str, path: str, stamp: str) -> str | None:
        """What the indexer found there, if the file then had this stamp."""

    async def revisions(self, digests: Sequence[str]) -> dict[str, int]:
        """Of those that have been read."""

    async def text(self, digest: str) -> StoredText | None: ...


class Loaded(Struct, frozen=True):
    revision: int
    searchable: "Searchable"
    model: str | None


def read_digest(files: Files, file: File) -> tuple[str, bytes] | None:
    """It blocks. For a file of a format that is read."""
    format, body = format_of(file.path), files.read(file)
    assert format is not None
    return None if body is None or len(body) > files.max_bytes else (digest_of(format, body), body)


class Library:
    def __init__(self, texts: Texts, model_name: Callable[[], str | None], seconds_a_file: float) -> None:
        self._texts = texts
        self.model_name = model_name
        self._seconds_a_file = seconds_a_file
        self._digests: LRUCache[tuple[str, str, str], str] = LRUCache(_MAX_DIGESTS)
        self._loaded: TTLCache[str, Loaded] = TTLCache(
            MAX_CACHED_BYTES,
            _CACHED_SECONDS,
            getsizeof=lambda one: min(one.searchable.size, MAX_CACHED_BYTES),
        )
        self._model: tuple[str, float, asyncio.Future[Model | None]] | None = None
        self._reading = asyncio.Lock()

    async def known_digest(self, source: str, file: File) -> str | None:
        """Without reading the file."""
        if file.stamp is None:
            return None
        key = (source, file.path, file.stamp)
        if key not in self._digests and (digest := await self._texts.digest_at(*key)) and is_current(digest):
            self._digests[key] = digest
        return self._digests.get(key)

    async def digest(self, source: str, files: Files, file: File) -> str | None:
        """None if it has gone. A moved or copied file so finds its text before the indexer finds the file."""
        if known := await self.known_digest(source, file):
            return known
        if (read := await asyncio.to_thread(read_digest, files, file)) is None:
            return None
        if file.stamp is not None:
            self._digests[source, file.path, file.stamp] = read[0]
        return read[0]

    async def loaded(self, digests: Sequence[str]) -> dict[str, Loaded]:
        """Those that are indexed. The store is asked each time, so that erased text is gone at once."""
        found = {}
        for digest, revision in (await self._texts.revisions(digests)).items():
            if (one := self._loaded.get(digest)) is None or one.revision != revision:
                if (stored := await self._texts.text(digest)) is None:
                    continue
                one = self._loaded[digest] = await asyncio.to_thread(_load, stored)
            found[digest] = one
        return found

    async def read_now(self, format: Format, body: bytes) -> Extract:
        """For a file that is not indexed. Nothing is kept, and scans are not read."""
        async with self._reading, aclosing(Extractor(self._seconds_a_file)) as extractor:
            return await extractor.read(format, body)

    async def model(self, name: str) -> Model | None:
        """None while it is slow to load, or has failed to: keywords then rank alone."""
        now = time.monotonic()
        if self._model is not None:
            known, since, loading = self._model
            has_failed = loading.done() and loading.result() is None
            if known != name or (has_failed and now > since + MODEL_RETRY_SECONDS):
                self._model = None
        if self._model is None:
            self._model = name, now, asyncio.ensure_future(asyncio.to_thread(_load_model, name))
        _, since, loading = self._model
        if not loading.done():
            await asyncio.wait([loading], timeout=max(0, since + _MODEL_PATIENCE_SECONDS - now))
        return loading.result() if loading.done() else None


def _load(stored: StoredText) -> Loaded:
    from builderhelp.documents.passages import Searchable  # numpy is imported by the first search

    return Loaded(stored.revision, Searchable(stored.extract, stored.vectors), stored.model)


def _load_model(name: str) -> Model | None:
    try:
        return Model(name)
    except Exception as error:
        log.warning("the model could not be loaded; documents rank by keyword", model=name, detail=str(error))
        return None
