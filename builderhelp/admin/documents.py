"""Keeps the store's text of documents in step with their files, for `refresh` and for a running server."""

import asyncio
import math
import time
from collections.abc import AsyncGenerator, Mapping, Sequence
from contextlib import aclosing, suppress

from msgspec import Struct

from builderhelp.api import File, Files, SourceDown
from builderhelp.documents.extract import STALLED, Format, format_of, is_current
from builderhelp.documents.extractor import Extractor, ExtractorFault
from builderhelp.documents.library import MODEL_RETRY_SECONDS, read_digest
from builderhelp.documents.ocr import has_tesseract
from builderhelp.engine.documents.listing import too_large
from builderhelp.site.open_site import OpenSite
from builderhelp.store.auth.revocations import erased_customers
from builderhelp.store.records.documents import IndexedFile, StoreTexts, TextState

_FILES_A_WRITE = 500
_BYTES_A_WRITE = 200_000_000
_STALLED_RETRY_SECONDS = 86_400  # the machine may have been short of memory


class IndexReport(Struct):
    files: int = 0
    read: int = 0  # different contents, in this run
    unread: list[tuple[str, str]] = []  # each file that is not all searched, and why
    faults: list[str] = []  # what stood in the way, other than a file
    is_finished: bool = True
    looking_seconds: float = 0.0  # what it took to list the files


def sources_with_files(site: OpenSite) -> dict[str, Files]:
    return {source.name: files for source in site.snapshot.sources if (files := source.origin.files)}


class Indexer:
    def __init__(self, site: OpenSite) -> None:
        self._site = site
        self._texts = StoreTexts(site.store.records)
        self._extractor = Extractor(site.services.limits.document_seconds)
        self._model_retries: dict[str, float] = {}  # when, for one that failed to load

    async def aclose(self) -> None:
        await self._extractor.aclose()

    async def run(self, seconds: float = math.inf) -> IndexReport:
        """After `seconds` of reading it stops short, so that the next run meets new files first."""
        report, sources = IndexReport(), sources_with_files(self._site)
        places = await self._follow_files(sources, report)
        until = time.monotonic() + seconds
        try:
            async with aclosing(self._steps(places, report)) as steps:
                async for _ in steps:
                    if time.monotonic() > until:
                        report.is_finished = False
                        return report
        except ExtractorFault as fault:
            report.faults.append(str(fault))
        await self.aclose()  # an idle server keeps no second process
        for state in await self._texts.states():
            if state.unread is not None:
                report.unread += [(file.path, state.unread) for _, file in places.get(state.digest, ())]
        report.unread.sort()
        return report

    async def _follow_files(
        self, sources: Mapping[str, Files], report: IndexReport
    ) -> dict[str, list[tuple[Files, File]]]:
        """Notes what each file now holds, and forgets those that have gone. Returns them by content."""
        known = {(one.source, one.path): one for one in await self._texts.files()}
        is_erased = await erased_customers(self._site.store.records) or (lambda customer: False)
        places: dict[str, list[tuple[Files, File]]] = {}
        has_changed = False
        for name, files in sources.items():
            try:
                found = await asyncio.to_thread(_walk, files, report)
            except SourceDown as fault:  # an outage is not "no files"
                report.faults.append(f"{name}: {fault.detail}")
                known = {key: one for key, one in known.items() if one.source != name}
                continue
            changed = []
            for file in found:
                if file.customer is not None and is_erased(file.customer):
                    continue
                before = known.get((name, file.path))
                if (
                    before is not None
                    and file.stamp
                    and before.stamp == file.stamp
                    and is_current(before.digest)
                ):
                    places.setdefault(known.pop((name, file.path)).digest, []).append((files, file))
                else:
                    changed.append(file)
            while changed:
                noted, has_changed = await asyncio.to_thread(_hash_some, name, files, changed, report), True
                await self._texts.note_files([one for one, _ in noted])
                for one, file in noted:
                    known.pop((name, file.path), None)
                    places.setdefault(one.digest, []).append((files, file))
        # A source whose file is broken for now has not gone.
        gone = [one for one in known.values() if one.source in sources or not self._site.loader.problems]
        if gone or has_changed:
            await self._texts.forget_files(gone)
        return places

    async def _steps(
        self, places: Mapping[str, Sequence[tuple[Files, File]]], report: IndexReport
    ) -> AsyncGenerator[None, None]:
        """The quickest kind of work first: text, then vectors, then scans. It yields after each piece."""
        states = [state for state in await self._texts.states() if state.digest in places]
        if unread := list(filter(_is_to_be_read, states)):
            for state in unread:
                digest, revision = state.digest, state.revision
                is_still_due = (await self._texts.revisions([digest])).get(digest, 0) == revision
                if is_still_due and (opened := await _open(digest, places[digest])):
                    await self._texts.save_extract(digest, revision, await self._extractor.read(*opened))
                    report.read += 1
                    yield
            states = [state for state in await self._texts.states() if state.digest in places]
        scanned = [state for state in states if state.scans] if has_tesseract() else []
        model = self._site.services.library.model_name()
        for state in states:
            # One that is still being scanned would be embedded again after each page.
            if model and state.model != model and not (scanned and state.scans):
                await self._embed(state.digest, model, report)
                yield
        # Documents before photographs, and short ones before long.
        for state in sorted(scanned, key=lambda state: (".image." in state.digest, state.scans)):
            digest = state.digest
            if opened := await _open(digest, places[digest]):
                while (stored := await self._texts.text(digest)) and stored.extract.scans:
                    extract = await self._extractor.read_scans(*opened, stored.extract)
                    await self._texts.save_extract(digest, stored.revision, extract)
                    yield
                if model:
                    await self._embed(digest, model, report)

    async def _embed(self, digest: str, model: str, report: IndexReport) -> None:
        if time.monotonic() < self._model_retries.get(model, 0):
            return
        if (stored := await self._texts.text(digest)) is None or stored.model == model:
            return
        try:
            vectors = await self._extractor.embed(model, stored.extract) if any(stored.extract.pages) else b""
        except ExtractorFault as fault:
            report.faults.append(f"{fault} Until it is, documents rank by keyword alone.")
            self._model_retries[model] = time.monotonic() + MODEL_RETRY_SECONDS
        else:
            await self._texts.save_vectors(digest, stored.revision, model, vectors)


def _is_to_be_read(state: TextState) -> bool:
    is_due = state.revision / 1e6 < time.time() - _STALLED_RETRY_SECONDS
    return not state.revision or (state.unread == STALLED and is_due)


def _walk(files: Files, report: IndexReport) -> list[File]:
    began = time.monotonic()
    found = [file for file in files.walk() if format_of(file.path) is not None]
    report.looking_seconds += time.monotonic() - began
    report.files += len(found)
    report.unread += [(file.path, too_large(files)) for file in found if file.size > files.max_bytes]
    return [file for file in found if file.size <= files.max_bytes]


def _hash_some(
    source: str, files: Files, waiting: list[File], report: IndexReport
) -> list[tuple[IndexedFile, File]]:
    """Takes as many from `waiting` as suit one transaction."""
    noted: list[tuple[IndexedFile, File]] = []
    room = _BYTES_A_WRITE
    while waiting and room > 0 and len(noted) < _FILES_A_WRITE:
        file = waiting.pop()
        room -= file.size
        try:
            if read := read_digest(files, file):
                noted.append((IndexedFile(source, file.path, file.stamp, read[0], file.customer), file))
        except SourceDown as fault:
            report.unread.append((file.path, fault.detail))
    return noted


async def _open(digest: str, places: Sequence[tuple[Files, File]]) -> tuple[Format, bytes] | None:
    """From any file that still has this content."""
    for files, file in places:
        with suppress(SourceDown):
            read, format = await asyncio.to_thread(read_digest, files, file), format_of(file.path)
            if read and format and read[0] == digest:
                return format, read[1]
    return None


async def index_documents(site: OpenSite) -> IndexReport:
    """Returns once every file has been read as far as it can be."""
    async with aclosing(Indexer(site)) as indexer:
        return await indexer.run()
