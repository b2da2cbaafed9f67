"""The words by which a row says that it is a total."""

import re

_WORDS = r"(?:(?:grand|sub)[- ]?)?totals?|ttl|sum|summe|gesamt"
_ALONE = re.compile(rf"(?:{_WORDS}):?", re.IGNORECASE)
_OF = re.compile(rf"(?:{_WORDS})(?: for| of)?(?:[: ]+(.*))?|(.*?)[ :-]* (?:{_WORDS}):?", re.IGNORECASE)
_PLAINLY = re.compile(rf"(?:.*[ :-])?(?:{_WORDS})(?: ?[:(-].*| (?:for|of) .*)?", re.IGNORECASE)
_LONGEST = 100

is_total_alone = _ALONE.fullmatch
is_plainly_total = _PLAINLY.fullmatch  # as `Total kitchen remodel` is not


def names_a_total(cell: str) -> bool:
    return len(cell) < _LONGEST and bool(_OF.fullmatch(cell) or _PLAINLY.fullmatch(cell))


def totalled(cell: str) -> str:
    """`1042`, of `Total for 1042`."""
    total = _OF.fullmatch(cell)
    return (total[1] or total[2] or "") if total else ""
