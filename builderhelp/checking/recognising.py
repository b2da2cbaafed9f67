"""Recognises, in what a caller was sent, the identifiers and rows that are not theirs.

It asks nothing of `access`, so a fault there cannot blind it.
"""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from typing import Literal

from msgspec import Struct

from builderhelp.checking.cast import Cast
from builderhelp.checking.stage import StagedRow

_WORD = re.compile(r"\w+")
_MARK = re.compile(r"(?<!\d)\d{11}(?!\d)")
_TELLING_VALUE = 4  # characters; two such values of one row are taken for that row
_UNMISTAKABLE_VALUE = 16  # and so is one of these


class Identifier(Struct, frozen=True):
    text: str
    kind: Literal["customer id", "customer name", "parcel id"]
    of: str  # the customer, or the full parcel id
    holders: frozenset[str]


def _holds(text: str, phrase: str) -> bool:
    """Whole, and not as a part of a longer id."""
    return phrase in text and bool(re.search(rf"(?<!\w)(?<!\w[-.]){re.escape(phrase)}(?![-.]?\w)", text))


def _identifiers(cast: Cast) -> Iterator[Identifier]:
    """Less those so short or plain that they turn up by chance. The fewer of a kind, the less the chance."""
    members, parcels = {member.id for member in cast.members}, set(cast.parcels)
    for customer in cast.customers:
        own, is_number = frozenset({customer.id}), customer.id.isdigit()
        shortest = (4 if is_number else 2) if customer.id in members else (9 if is_number else 4)
        if len(customer.id) >= shortest:
            yield Identifier(customer.id, "customer id", customer.id, own)
        if " " in customer.name or len(customer.name) >= (4 if customer.id in members else 12):
            yield Identifier(customer.name, "customer name", customer.id, own)
    for parcel, holders in cast.holders.items():
        yield Identifier(parcel, "parcel id", parcel, frozenset(holders))
        local_id = parcel.partition(":")[2]
        if len(local_id) >= (4 if parcel in parcels else 9):
            yield Identifier(local_id, "parcel id", parcel, frozenset(holders))


class Recogniser:
    def __init__(self, cast: Cast, rows: Iterable[StagedRow]) -> None:
        self._holders = cast.holders
        self._by_word: defaultdict[str, list[Identifier]] = defaultdict(list)
        for identifier in _identifiers(cast):
            if words := _WORD.findall(identifier.text):
                self._by_word[words[-1]].append(identifier)
        self._marks: dict[str, tuple[StagedRow, str]] = {}
        self._private_rows = []
        for row in rows:
            if row.is_marked:
                for field, value in row.values.items():
                    self._marks.update(dict.fromkeys(_MARK.findall(str(value)), (row, field)))
            elif row.source.owner != "parcel":
                self._private_rows.append(row)

    def identifiers(self, texts: Collection[str], apart_from: Collection[str] = ()) -> list[Identifier]:
        """Those in `texts` but not in `apart_from`."""
        text, other = "\n".join(texts), "\n".join(apart_from)
        candidates = (one for word in sorted(set(_WORD.findall(text))) for one in self._by_word.get(word, ()))
        return [one for one in candidates if _holds(text, one.text) and not _holds(other, one.text)]

    def marks(self, values: Iterable[str]) -> set[str]:
        return set(_MARK.findall("\n".join(values))) & self._marks.keys()

    def origin_of(self, mark: str) -> tuple[StagedRow, str]:
        """The row and the field."""
        return self._marks[mark]

    def is_anothers(self, row: StagedRow, customer: str) -> bool:
        """Whether no role or label could make this row that customer's to see."""
        if row.source.keyed_on == "parcel" and customer not in self._holders[row.key]:
            return True
        return row.source.owner == "staff" or (row.source.owner == "customer" and row.customer != customer)

    def anothers_row(
        self, values: Collection[str], customer: str, known: Collection[str]
    ) -> StagedRow | None:
        """A real row of another customer's, told by values that this one does not otherwise know."""
        text = "\n".join(values)
        for row in self._private_rows:
            if self.is_anothers(row, customer):
                cells = {str(value) for value in row.values.values() if not isinstance(value, bool)}
                told = [c for c in cells if len(c) >= _TELLING_VALUE and c not in known and _holds(text, c)]
                if len(told) > 1 or any(len(cell) >= _UNMISTAKABLE_VALUE for cell in told):
                    return row
        return None
