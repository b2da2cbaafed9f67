"""The pages that best answer a query. Every statistic comes from the files given, so no other has a say."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

from builderhelp.documents.passages import Searchable
from builderhelp.documents.terms import Query, term_of, words_of

Scores = NDArray[np.float32]

_SATURATION, _LENGTH_PENALTY = 1.2, 0.6  # BM25's k1 and b
_PAGE_SHARE = 0.4  # of a passage's score that comes from its whole page
_NAME_BONUS = 0.25  # for a word that is in the file's name
_MEANING_SHARE = 0.7
_UNRELATED = 0.25  # a lower cosine, with no word in common, is no answer


class Hit(Struct, frozen=True):
    file: int
    passage: int


class Meaning(Struct, frozen=True):
    asked: Scores
    of_files: Sequence[Scores | None]  # a vector for each passage. None for a file that has none yet.


def rank(
    files: Sequence[Searchable], names: Sequence[str], query: Query, meaning: Meaning | None, most: int
) -> list[Hit]:
    """The best passage of each of the best pages. Every file has some text."""
    starts = np.cumsum([0, *(len(file.blocks) for file in files)])
    pages = np.concatenate([file.opens_page for file in files]).cumsum() - 1
    scores = (
        _by_words(files, names, query, starts, pages) if query.terms else np.zeros(len(pages), np.float32)
    )
    if meaning is not None:
        scores = _with_meaning(_scaled(scores), meaning, starts)
    scores = scores * np.concatenate([file.weights for file in files])
    best = np.maximum.reduceat(scores, np.flatnonzero(np.diff(pages, prepend=-1)))
    hits = []
    for page in np.argsort(-best, kind="stable")[:most]:
        if best[page] > 0:
            first, end = pages.searchsorted([page, page + 1])
            passage = first + scores[first:end].argmax()
            file = starts.searchsorted(passage, "right") - 1
            hits.append(Hit(int(file), int(passage - starts[file])))
    return hits


def _scaled(scores: Scores) -> Scores:
    return scores / (scores.max() or 1)


def _with_meaning(by_words: Scores, meaning: Meaning, starts: NDArray[np.int64]) -> Scores:
    cosines = np.full(len(by_words), np.nan, np.float32)
    for vectors, start in zip(meaning.of_files, starts.tolist(), strict=False):
        if vectors is not None:  # not with `@`, for which BLAS would start a thread on every core
            cosines[start : start + len(vectors)] = np.vecdot(vectors, meaning.asked)
    by_meaning = np.where(np.isnan(cosines), by_words, _scaled(np.fmax(cosines, 0)))
    mixed = _MEANING_SHARE * by_meaning + (1 - _MEANING_SHARE) * by_words
    return np.where((by_words > 0) | (cosines > _UNRELATED), mixed, 0)


@lru_cache(maxsize=10_000)
def _terms_in(name: str) -> frozenset[int]:
    return frozenset(map(term_of, words_of(name)))


def _by_words(
    files: Sequence[Searchable],
    names: Sequence[str],
    query: Query,
    starts: NDArray[np.int64],
    pages: NDArray[np.int64],
) -> Scores:
    counts = _counts(files, query, starts)
    lengths = np.concatenate([file.blocks[:, 3] for file in files]).astype(np.float32)
    goes_on = np.concatenate([file.goes_on for file in files])
    firsts = np.flatnonzero(np.diff(pages, prepend=-1))

    def with_next(of_blocks: Scores) -> Scores:
        summed = of_blocks.copy()
        summed[..., :-1] += of_blocks[..., 1:] * goes_on[:-1]
        return summed

    of_passages = _bm25(with_next(counts), with_next(lengths), query)
    of_pages = _bm25(np.add.reduceat(counts, firsts, axis=1), np.add.reduceat(lengths, firsts), query)
    scores = (1 - _PAGE_SHARE) * _scaled(of_passages) + _PAGE_SHARE * _scaled(of_pages)[pages]
    named = np.array([min(2, len(_terms_in(name).intersection(query.terms))) for name in names], np.float32)
    # A name alone is enough: a furnace's manual need not say "furnace".
    bonus = np.repeat(named, np.diff(starts))
    return scores * (1 + _NAME_BONUS * bonus) + 0.01 * bonus  # type: ignore[no-any-return]


def _counts(files: Sequence[Searchable], query: Query, starts: NDArray[np.int64]) -> Scores:
    """How often each term is in each block."""
    counts = np.zeros((len(query.terms), starts[-1]), np.float32)
    spellings = [np.array(terms, np.uint32) for terms in (query.terms, query.without_ligatures)]
    for file, start in zip(files, starts.tolist(), strict=False):
        asked = [spellings[0]]
        if file.extract.index.drops_ligatures:
            asked.append(np.where(spellings[0] == spellings[1], 1, spellings[1]))  # 1 is no word's number
        for terms in asked:
            first = file.terms.searchsorted(terms)
            found = file.terms.searchsorted(terms, "right") - first
            if total := found.sum():
                at = np.arange(total) + np.repeat(first - found.cumsum() + found, found)
                np.add.at(counts, (np.repeat(np.arange(len(terms)), found), start + file.places[at]), 1)
    return counts


def _bm25(counts: Scores, lengths: Scores, query: Query) -> Scores:
    holders = np.count_nonzero(counts, axis=1)
    # A rare synonym of a common word tells no more than that word.
    sizes = np.diff([*query.groups, len(holders)])
    holders = np.maximum(holders, np.repeat(holders[query.groups], sizes))
    weights = (np.log1p((len(lengths) - holders + 0.5) / (holders + 0.5)) * query.weights).astype(np.float32)
    damping = _SATURATION * (1 - _LENGTH_PENALTY + _LENGTH_PENALTY * lengths / (lengths.mean() or 1))
    each = weights[:, None] * counts / (counts + damping)
    return sum(each[first : first + size].max(0) for first, size in zip(query.groups, sizes, strict=True))  # type: ignore[return-value]
