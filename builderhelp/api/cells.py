"""How a filter reads a row's cells, and how it tells a caller what they hold."""

import re
from collections import Counter
from collections.abc import Iterable
from datetime import date
from decimal import Decimal
from typing import Any

_NUMBER = re.compile(r"[-+]?\$?(?:\d{1,3}(?:,\d{3}){1,9}|\d{1,30})(?:\.\d{1,30})?", re.ASCII)
_TRUTH = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}
_SHOWN_VALUES = 20
_SHOWN_TEXT = 60
_COUNTED_VALUES = 500
_MOST_VALUES = 2000
_STEM = 4  # letters, by which "FAIL" is like "Failed"


def day_of(value: Any) -> date | None:
    """Of a date, or of a date and time, as it is written."""
    try:
        return date.fromisoformat(value[:10]) if value[4] == "-" else None
    except (TypeError, ValueError, LookupError):
        return None


def number_of(value: Any) -> int | Decimal | None:
    """Of a number, or of text as plain as `14` or `$1,200.50`."""
    if type(value) is int or type(value) is Decimal:
        return value
    if type(value) is float:
        return Decimal(str(value))
    if isinstance(value, str) and _NUMBER.fullmatch(value := value.strip()):
        return Decimal(value.replace("$", "").replace(",", ""))
    return None


def truth_of(value: Any) -> bool | None:
    return _TRUTH.get(folded(value))


def folded(value: Any) -> str:
    """Text as it is compared: in any letter case."""
    return str(value).strip().casefold()


class HeldValues:
    """Counts the texts in a field, so that one who asked for "bath" learns of "Primary bath"."""

    def __init__(self, wanted: Iterable[object] = ()) -> None:
        self._counts: Counter[Any] = Counter()
        self._cells = 0
        self._stems: list[str] = []
        self.want(wanted)

    def want(self, wanted: Iterable[object]) -> None:
        self._stems += [word[:_STEM] for one in wanted for word in re.findall(r"[^\W_]+", folded(one))]
        del self._stems[_SHOWN_VALUES:]

    def clear(self) -> None:
        self._counts.clear()
        self._cells = 0

    def add(self, cells: list[Any]) -> None:
        """None stands for a row without the field."""
        self._cells += len(cells)
        if len(self._counts) < _COUNTED_VALUES:
            self._counts.update(cells)
            return
        # Of as many as there are addresses, only those like the wanted ones are a hint.
        new = set(cells).difference(self._counts)
        for stem in self._stems or [""]:
            new = {cell for cell in new if stem and stem in str(cell).casefold()}
        self._counts.update(
            dict.fromkeys(sorted(new, key=str)[: max(_MOST_VALUES - len(self._counts), 0)], 0)
        )
        self._counts.update(filter(self._counts.__contains__, cells))

    def shown(self) -> dict[str, int]:
        """Rows for each value: first those like the wanted ones, then the commonest."""

        def likeness(value: object) -> tuple[int, int]:
            text = folded(value)
            return -sum(stem in text for stem in self._stems), -self._counts[value]

        shown: Counter[str] = Counter()
        for value in sorted(self._counts, key=likeness)[:_SHOWN_VALUES]:
            text = "(empty)" if value is None else str(value)
            shown[text if len(text) <= _SHOWN_TEXT else f"{text[:_SHOWN_TEXT]}…"] += self._counts[value]
        if others := self._cells - shown.total():
            shown["(others)"] += others
        return dict(shown)
