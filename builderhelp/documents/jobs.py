"""The work of the extractor's process, which `extractor.py` starts and speaks to."""

import math
import os
import resource
import sys
import time
from contextlib import suppress
from functools import cache

import msgspec

from builderhelp.documents import formats, ocr, pdf
from builderhelp.documents.extract import DAMAGED, STALLED, Extract, Format, Unreadable
from builderhelp.documents.extractor import Answer, Embed, Job, Read, ReadScans, framed
from builderhelp.documents.meaning import Model
from builderhelp.documents.passages import Searchable, index_pages, tidy

MAX_MEMORY = 2_000_000_000
_SCAN_SECONDS = 5  # then what has been read is stored, and other files get their turn

_TEXT_OF = {"html": formats.html_text, "text": formats.plain_text}
_model = cache(Model)


def read(format: Format, body: bytes) -> Extract:
    try:
        if format == "pdf":
            return _indexed(pdf.read_pdf(body))
        if format == "image":
            ocr.check_picture(body)
            return Extract([""], scans=[0])
        if format == "word":
            text, has_inserts = formats.word_text(body)
            return _indexed(Extract(formats.pages_of(text), has_inserts=has_inserts))
        return _indexed(Extract(formats.pages_of(_TEXT_OF[format](body))))
    except Unreadable as reason:
        return Extract(problem=str(reason))
    except MemoryError:
        return Extract(problem=STALLED)
    except Exception:  # each parser has errors of its own
        return Extract(problem=DAMAGED)


def read_scans(format: Format, body: bytes, extract: Extract) -> Extract:
    """At least one more page."""
    began = time.monotonic()
    while extract.scans and time.monotonic() - began < _SCAN_SECONDS:
        first = extract.scans.pop(0)
        texts = ocr.read_picture(pdf.picture_of(body, first) if format == "pdf" else body)
        extract.pages += [""] * (first + len(texts) - len(extract.pages))  # a TIFF may have many
        for number, text in enumerate(texts, first):
            if text is None:
                extract.illegible.append(number)
            else:
                extract.pages[number] = _with_scanned(extract.pages[number], text)
    return _indexed(extract)


def _with_scanned(typed: str, scanned: str) -> str:
    """What is typed on a page is exact, so OCR only adds to it."""
    known = "".join(typed.split())
    added = (line for line in scanned.split("\n") if "".join(line.split()) not in known)
    return "\n".join(filter(None, [typed, *added]))


def _indexed(extract: Extract) -> Extract:
    extract.pages = [tidy(page.encode(errors="replace").decode()) for page in extract.pages]
    extract.index = index_pages(extract.pages)
    return extract


def _answer(job: Job) -> Answer:
    if isinstance(job, Read):
        return Answer(read(job.format, job.body))
    if isinstance(job, ReadScans):
        try:
            return Answer(read_scans(job.format, job.body, job.extract))
        except ocr.TesseractFault as fault:
            return Answer(fault=str(fault))
    assert isinstance(job, Embed)
    try:
        model = _model(job.model)
    except Exception as error:
        return Answer(fault=f"{type(error).__name__}: {error}"[:500])
    file = Searchable(job.extract)
    return Answer(vectors=model.packed([file.text(one) for one in range(len(file.blocks))]))


def _limit(kind: int, value: int) -> None:
    _, highest = resource.getrlimit(kind)
    with suppress(ValueError):  # macOS refuses some
        resource.setrlimit(
            kind, (value if highest == resource.RLIM_INFINITY else min(value, highest), highest)
        )


def _serve() -> None:
    answers = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # what a library prints is no answer
    os.nice(10)
    _limit(resource.RLIMIT_CORE, 0)
    _limit(resource.RLIMIT_DATA, MAX_MEMORY)
    answer = Answer()  # which says that it has started
    while True:
        answers.write(framed(answer))
        answers.flush()
        if not (size := int.from_bytes(sys.stdin.buffer.read(4))):
            return
        seconds, job = msgspec.msgpack.decode(sys.stdin.buffer.read(size), type=tuple[float, Job])
        _limit(resource.RLIMIT_CPU, math.ceil(time.process_time() + seconds))
        answer = _answer(job)


if __name__ == "__main__":
    _serve()
