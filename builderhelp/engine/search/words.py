"""The words of an address, a lot or a name, spelt one way, and which of them pass for a mistyped one."""

import re
import unicodedata
from collections.abc import Collection, Sequence
from functools import lru_cache
from itertools import pairwise

MAX_TEXT = 300  # of a value, only this many characters are searched
MIN_LOOSE = 4  # a shorter word is one letter away from too many others


def _short_forms(table: str) -> dict[str, str]:
    """From `short:long:long`, apart by spaces."""
    return {long: entry.split(":")[0] for entry in table.split() for long in entry.split(":")[1:]}


_STREET_TYPES = _short_forms(
    "aly:alley ave:avenue:av blvd:boulevard cir:circle cres:crescent ct:court cv:cove dr:drive "
    "expy:expressway hwy:highway ln:lane loop:lp pkwy:parkway:pky pl:place plz:plaza rd:road rte:route:rt "
    "sq:square st:street:str:saint ter:terrace:terr tpke:turnpike trl:trail way:wy xing:crossing"
)
_DIRECTIONS = _short_forms(
    "n:north s:south e:east w:west ne:northeast nw:northwest se:southeast sw:southwest"
)
_SHORT = {
    **_STREET_TYPES,
    **_DIRECTIONS,
    **_short_forms(
        "unit:apt:apartment:suite:ste block:blk ext:extended:extension ft:fort hts:heights mt:mount "
        "mtn:mountain pt:point rdg:ridge 1st:first 2nd:second 3rd:third 4th:fourth 5th:fifth 6th:sixth "
        "7th:seventh 8th:eighth 9th:ninth 10th:tenth 11th:eleventh 12th:twelfth"
    ),
}
STREET_TYPES = frozenset(_STREET_TYPES.values())
DIRECTIONS = frozenset(_DIRECTIONS.values())
MARKERS = frozenset({"lot", "block", "unit", "job"})  # each says what the number after it counts

_WORD = re.compile(r"[^\W_]+")
_UNSPOKEN = re.compile("['\u2019\u0300-\u036f]")  # apostrophes, and accents once split from their letters


@lru_cache(maxsize=32_768)
def _spelt(run: str) -> tuple[str, ...]:
    plain = _UNSPOKEN.sub("", unicodedata.normalize("NFKD", run).casefold())
    return tuple(_SHORT.get(word) or word.lstrip("0") or "0" for word in _WORD.findall(plain))


def words_of(text: str) -> list[str]:
    words: list[str] = []
    for run in text[:MAX_TEXT].split():
        words += _spelt(run)
    return words


def marked(marker: str, word: str) -> str | None:
    """`lot 14` as one term, so that it is not found at 14 Elm St on lot 7."""
    return f"{marker} {word}" if marker in MARKERS and (len(word) == 1 or not word.isalpha()) else None


@lru_cache(maxsize=1024)
def _marker_of(field: str) -> tuple[str, ...]:
    return tuple(word for word in words_of(field) if word in MARKERS)[:1]


def terms_of(field: str, value: object) -> list[str]:
    """What a value is found by. In a field named `lot`, 14 reads as `lot 14`."""
    words = words_of(str(value))
    marker = _marker_of(field)
    if marker or not MARKERS.isdisjoint(words):
        words += [term for pair in pairwise((*marker, *words)) if (term := marked(*pair))]
    return words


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
    return frozenset(_SHORT[long] for long in close_words(word, list(_SHORT)))


def shelves_of(word: str) -> Sequence[str]:
    """Where an index files a word, so that a mistyped one can find it without reading them all."""
    return (f"<{word[:2]}", f">{word[-2:]}") if len(word) >= MIN_LOOSE - 1 and word.isalpha() else ()


def shelves_near(word: str) -> Sequence[str]:
    """One slip spares the first two letters or the last two, unless it swaps the middle two of four."""
    return (*shelves_of(word), f"<{word[0]}{word[2]}")
