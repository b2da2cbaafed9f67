"""Cuts pages into blocks and indexes their words. A passage is a block with those around it."""

import re
from collections.abc import Iterator
from itertools import chain

import numpy as np
from numpy.typing import NDArray

from builderhelp.documents.extract import Extract, WordIndex
from builderhelp.documents.terms import pair_of, term_of, words_of

BLOCK_CHARACTERS = 260  # about 40 words: the model blurs the items of a longer list of rules

_NUMBERS = np.dtype("<u4")
_DOTS = re.compile(r"\.(?: ?\.){3,}")
_POINTS_TO_A_PAGE = re.compile(r"\.\.\. ?[\divx]{1,4}(?:-\d+)?$", re.MULTILINE)
_ENDS_IN_A_NUMBER = re.compile(r"[a-z),] \d{1,3}$", re.MULTILINE)
_CONTENTS = re.compile(r"^(?:table of )?contents$|^index$", re.MULTILINE | re.IGNORECASE)
_LOST_A_LIGATURE = set(map(term_of, words_of("frst fnd fnal fnish flter fve foor fre fow specifc efcient")))


def tidy(page: str) -> str:
    lines = (" ".join(line.split()) for line in _DOTS.sub("...", page).replace("\xad", "").splitlines())
    return "\n".join(filter(None, lines))


def _blocks(page: str) -> Iterator[tuple[int, int]]:
    """Each ends with a sentence, or else with a line, where one ends near enough."""
    start = 0
    while len(page) - start > BLOCK_CHARACTERS * 1.4:
        earliest, latest = start + int(BLOCK_CHARACTERS * 0.6), start + int(BLOCK_CHARACTERS * 1.3)
        cuts = (page.rfind(mark, earliest, latest) + 1 for mark in (".\n", ". ", "\n", " "))
        end = next(filter(None, cuts), latest)
        yield start, end
        start = end
    if page:
        yield start, len(page)


def _is_contents(page: str) -> bool:
    if len(_POINTS_TO_A_PAGE.findall(page)) >= 8:
        return True
    return bool(_CONTENTS.search(page, 0, 200)) and len(_ENDS_IN_A_NUMBER.findall(page)) >= 8


def index_pages(pages: list[str]) -> WordIndex:
    blocks, words = [], []
    for number, page in enumerate(pages):
        for start, end in _blocks(page):
            words.append(words_of(page[start:end]))
            blocks.append((number, start, end, len(words[-1])))
    terms = np.fromiter(map(term_of, chain.from_iterable(words)), _NUMBERS)
    places = np.repeat(np.arange(len(words), dtype=_NUMBERS), list(map(len, words)) or 0)
    drops_ligatures = len(_LOST_A_LIGATURE.intersection(terms.tolist())) >= 2
    terms = np.concatenate([terms, pair_of(terms[:-1], terms[1:])])  # type: ignore[arg-type]
    places, order = np.concatenate([places, places[1:]]), terms.argsort()
    return WordIndex(
        np.array(blocks, _NUMBERS).tobytes(),
        terms[order].astype(_NUMBERS).tobytes(),
        places[order].astype(_NUMBERS).tobytes(),
        [number for number, page in enumerate(pages) if _is_contents(page)],
        drops_ligatures,
    )


class Searchable:
    """An extract, with its index as arrays."""

    def __init__(self, extract: Extract, vectors: bytes | None = None) -> None:
        self.extract, index = extract, extract.index
        self.blocks = np.frombuffer(index.blocks, _NUMBERS).reshape(-1, 4).astype(np.int32)
        self.terms, self.places = np.frombuffer(index.terms, _NUMBERS), np.frombuffer(index.places, _NUMBERS)
        self.pages, self.lengths = self.blocks[:, 0], self.blocks[:, 3].astype(np.float32)
        self.opens_page = np.diff(self.pages, prepend=-1) != 0
        self.weights = np.where(np.isin(self.pages, index.contents_pages), 0.5, 1).astype(np.float32)
        self.vectors: NDArray[np.float32] | None = None
        if vectors:
            self.vectors = np.frombuffer(vectors, "<f2").reshape(len(self.blocks), -1).astype(np.float32)

    @property
    def size(self) -> int:
        vectors = 0 if self.vectors is None else self.vectors.nbytes
        return 1000 + 2 * sum(map(len, self.extract.pages)) + 2 * self.terms.nbytes + vectors

    def text(self, block: int, around: int = 0) -> str:
        """With up to that many blocks on each side, from its page."""
        page = int(self.pages[block])
        near = self.blocks[max(0, block - around) : block + around + 1].tolist()
        spans = [(start, end) for on, start, end, _ in near if on == page]
        return self.extract.pages[page][spans[0][0] : spans[-1][1]].strip()
