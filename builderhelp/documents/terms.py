"""Words as they are indexed and asked for: without case, accents or endings, and each as a number."""

import re
import threading
import unicodedata
from functools import cache, lru_cache
from importlib.resources import files
from itertools import pairwise
from zlib import crc32

import Stemmer
from msgspec import Struct

MAX_QUERY_WORDS = 40
SYNONYM_WEIGHT = 0.8
CHATTY_WEIGHT = 0.2
PAIR_WEIGHT = 0.35

_WORD = re.compile(r"[^\W_]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
_LIGATURE = re.compile(r"f(?:f[il]?|[il])")
_STOP_WORDS = frozenset(
    """a about am an and any are aren as at be been being but by can could d did didn do does doesn doing don
    for from get gets got had has have having he her here him his how i if in into is isn it its just ll m may
    me might mine my of on or our ours please re s shall she should so some t tell than that the their them
    then there these they this those to us ve was wasn we were what when where which who whom why will with
    won would you your""".split()  # noqa: SIM905
)
# Rare in a manual, so they would count for much, but they are only how people talk.
_CHATTY = """
    able actually again ago also always anybody anyone anything around ask back bad big bit bought bring
    came come done either enough even ever every everything feel few find go going gone good happen help
    keep kept kind know let like little long look lot made make many maybe mean much must need never new
    nice now off often okay old once one ones out over own pretty put quite really right said say see seem
    since somebody someone something somewhere sort still stuff supposed sure take taken thing think told
    too took try up use used very want way went whether while without wrong
"""
_stemmer, _stemming = Stemmer.Stemmer("english", 0), threading.Lock()


def words_of(text: str) -> list[str]:
    if not text.isascii():
        text = _ACCENTS.sub("", unicodedata.normalize("NFKD", text))
    return [word for word in _WORD.findall(text.lower()) if word not in _STOP_WORDS]


@lru_cache(maxsize=50_000)
def term_of(word: str) -> int:
    with _stemming:
        return crc32(_stemmer.stemWord(word).encode())


def pair_of(first: int, second: int) -> int:
    """Two words that follow one another."""
    return (first * 1_000_003 + second) & 0xFFFFFFFF


def _term(words: tuple[str, ...]) -> int:
    return pair_of(*map(term_of, words)) if len(words) == 2 else term_of(words[0])


@cache
def _chatty() -> frozenset[int]:
    return frozenset(map(term_of, words_of(_CHATTY)))


@cache
def _synonyms() -> dict[int, list[tuple[str, ...]]]:
    found: dict[int, list[tuple[str, ...]]] = {}
    for line in files(__package__).joinpath("synonyms.txt").read_text(encoding="utf-8").splitlines():
        if line and not line.startswith("#"):
            asked, _, written = (
                [tuple(words_of(one)) for one in side.split(",") if words_of(one)]
                for side in line.partition(">")
            )
            for one in asked:
                found.setdefault(_term(one), []).extend(other for other in written or asked if other != one)
    return found


class Query(Struct, frozen=True):
    """Each word or pair of words asked for is a group: itself first, then what may stand for it."""

    terms: list[int] = []
    without_ligatures: list[int] = []  # the same, as a file that drops them spells them
    weights: list[float] = []
    groups: list[int] = []  # for each term, where its group starts


def parse_query(text: str) -> Query:
    words, query = words_of(text)[:MAX_QUERY_WORDS], Query()
    asked: list[tuple[str, ...]] = [*((word,) for word in words), *pairwise(words)]
    for term, one in {_term(one): one for one in asked}.items():
        choices = dict.fromkeys([one, *_synonyms().get(term, ())], SYNONYM_WEIGHT)
        choices[one] = PAIR_WEIGHT if len(one) == 2 else CHATTY_WEIGHT if term in _chatty() else 1.0
        if len(one) == 2:
            choices["".join(one),] = 1.0  # "dish washer"
        query.groups.extend([len(query.terms)] * len(choices))
        for choice, weight in choices.items():
            query.terms.append(_term(choice))
            query.without_ligatures.append(_term(tuple(_LIGATURE.sub("f", word) for word in choice)))
            query.weights.append(weight)
    return query
