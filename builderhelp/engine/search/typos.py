"""Which words pass for a mistyped one, and where an index files them."""

from collections.abc import Collection, Sequence
from functools import lru_cache

from builderhelp.values.address_words import SPELLINGS

MIN_LOOSE = 4  # a shorter word is one letter away from too many others
_RESPELT = [word for word, kept in SPELLINGS.items() if len(word) >= len(kept)]


def can_be_loose(word: str) -> bool:
    """Numbers are never corrected: 116 Heron Way is not a misspelling of 114."""
    return len(word) >= MIN_LOOSE and word.isalpha()


def close_words(word: str, known: Collection[str]) -> set[str]:
    """Those of `known` that begin with the word, or are one slip of the hand from it."""
    from rapidfuzz import distance, process

    slips = process.extract(word, known, scorer=distance.OSA.distance, score_cutoff=1, limit=None)
    longer = process.extract(
        word, known, scorer=distance.Prefix.similarity, score_cutoff=len(word), limit=None
    )
    return {other for other, _, _ in (*slips, *longer) if other.isalpha()}


@lru_cache(maxsize=1024)
def close_short_forms(word: str) -> frozenset[str]:
    """`raod` stands for `rd`."""
    return frozenset(SPELLINGS[long] for long in close_words(word, _RESPELT))


def shelves_of(word: str) -> Sequence[str]:
    """Where an index files a word, so that a mistyped one can find it without reading them all."""
    return (f"<{word[:2]}", f">{word[-2:]}") if len(word) >= MIN_LOOSE - 1 and word.isalpha() else ()


def shelves_near(word: str) -> Sequence[str]:
    """One slip spares the first two letters or the last two, unless it swaps the middle two of four."""
    return (*shelves_of(word), f"<{word[0]}{word[2]}")
