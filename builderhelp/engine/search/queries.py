"""The ways to read a query, from the strictest to the most forgiving. The first that finds a parcel wins."""

import re
from collections.abc import Collection, Mapping, Sequence
from typing import Literal

from msgspec import Struct

from builderhelp.api import ToolError
from builderhelp.api.ids import split_parcel_id
from builderhelp.engine.search import words as vocabulary
from builderhelp.engine.search.words import DIRECTIONS, MARKERS, STREET_TYPES, can_be_loose, marked, words_of

MAX_WORDS = 16
NAMES = 0  # stands where a generation would, for the names of a parcel's customers

_FILLERS = frozenset("the at on of in for and no number job parcel home house residence family".split())  # noqa: SIM905
_ID_HEADING = re.compile(r"^(parcel|apn|pin)( id| number| no\.?)?:? #?", re.IGNORECASE)
_PROSE = re.compile(r"\s[^\W\d]{2}|[^\W\d]{2}\s")

# The terms of one parcel that a caller may see, by the generation that they are from.
Terms = Mapping[int, Collection[str]]


class Interpretation(Struct, frozen=True):
    """Every term must be in one source, or in the names; `mixed` takes a name, and the rest from anywhere."""

    terms: tuple[str, ...]
    manner: Literal["exact", "loose", "mixed"] = "exact"
    is_whole: bool = True  # whether it keeps all that was typed

    @property
    def names(self) -> list[str]:
        return [term for term in self.terms if len(term) > 2 and term.isalpha() and term not in STREET_TYPES]

    def spare_terms(self, found: Terms) -> int | None:
        """How many terms the closest match has besides these. None if there is no match."""
        if self.manner == "mixed":
            everywhere = set[str]().union(*found.values())
            has_name = any(name in found.get(NAMES, ()) for name in self.names)
            return (
                len(everywhere) - len(self.terms) if has_name and everywhere.issuperset(self.terms) else None
            )
        sizes = [len(held) for held in found.values() if all(self._is_in(term, held) for term in self.terms)]
        return min(sizes) - len(self.terms) if sizes else None

    def _is_in(self, term: str, held: Collection[str]) -> bool:
        if term in held:
            return True
        return (
            self.manner == "loose"
            and can_be_loose(term)
            and (
                not vocabulary.close_short_forms(term).isdisjoint(held)
                or bool(vocabulary.close_words(term, held))
            )
        )


def looks_like_id(query: str) -> bool:
    return split_parcel_id(query)[0] is not None or not _PROSE.search(query)


def without_id_heading(query: str) -> str:
    return _ID_HEADING.sub("", query)


def interpretations_of(query: str) -> list[Interpretation]:
    typed = words_of(query)
    if len(typed) > MAX_WORDS:
        raise ToolError(f"A query has at most {MAX_WORDS} words. Give only the address, lot, id or name.")
    whole = _terms(typed)
    partial = [_terms([word for word in typed if word not in MARKERS])]
    is_address = bool(typed) and typed[0][0].isdigit()
    if is_address:
        partial += _shorter_addresses(words_of(query.partition(",")[0]))

    interpretations = []
    for terms in dict.fromkeys(filter(None, (whole, *partial))):
        is_whole = terms == whole
        interpretations.append(Interpretation(terms, "exact", is_whole))
        if is_whole and len(terms) > 1:
            interpretations.append(Interpretation(terms, "mixed"))
        if any(map(can_be_loose, terms)):
            interpretations.append(Interpretation(terms, "loose", is_whole))
    # An address seldom holds its owner's name, and that one is the slowest.
    return sorted(interpretations, key=lambda reading: is_address and reading.manner == "mixed")


def _terms(words: Sequence[str]) -> tuple[str, ...]:
    terms: list[str] = []
    for word in words:
        if word in ("no", "number") and terms and terms[-1] in MARKERS:
            continue
        if terms and (term := marked(terms[-1], word)):
            terms[-1] = term
        else:
            terms.append(word)
    return tuple(dict.fromkeys([term for term in terms if term not in _FILLERS] or terms))


def _shorter_addresses(words: list[str]) -> list[tuple[str, ...]]:
    """People add a town that the records lack, and mistake a street for a road."""
    end = next((at + 1 for at, word in enumerate(words) if at > 1 and word in STREET_TYPES), len(words))
    bare = [word for word in words[:end] if word not in STREET_TYPES and word not in DIRECTIONS]
    return [_terms(shorter) for shorter in (words, words[:end], bare) if len(shorter) > 1]
