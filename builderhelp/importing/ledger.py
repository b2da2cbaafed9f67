"""The account of the rows that were not taken, and of the cells that did not fit their column."""

from collections import Counter
from enum import StrEnum

from msgspec import Struct

MAX_LISTED = 50_000  # of each reason; all are counted
MAX_ODD_LISTED = 20  # of each column


class Reason(StrEnum):
    TITLE = "above the header"
    BLANK = "blank"
    HEADING = "heading or note"
    HEADER = "repeated header"
    TOTAL = "total"
    OVERLONG = "more cells than headings"
    NO_ID = "no id"
    PLACEHOLDER = "placeholder id"
    DAMAGED = "id damaged by a spreadsheet"
    TOO_LONG = "id too long"
    NO_JURISDICTION = "no usable jurisdiction"
    NO_PARENT = "no such record in the source it hangs off"
    SEVERAL_PARENTS = "its record is on several parcels or customers"


LAYOUT = frozenset({Reason.TITLE, Reason.BLANK, Reason.HEADING, Reason.HEADER, Reason.TOTAL})


class SetAside(Struct, frozen=True, gc=False):
    line: int
    reason: Reason
    value: str = ""


class OddCell(Struct, frozen=True):
    line: int
    value: str


class Ledger:
    def __init__(self) -> None:
        self.counts: Counter[Reason] = Counter()
        self.rows: list[SetAside] = []
        self.odd_counts: Counter[str] = Counter()
        self.odd_cells: dict[str, list[OddCell]] = {}

    def set_aside(self, line: int, reason: Reason, value: str = "") -> None:
        self.counts[reason] += 1
        if self.counts[reason] <= MAX_LISTED:
            self.rows.append(SetAside(line, reason, value[:80]))

    def note_odd(self, field: str, line: int, value: str) -> None:
        self.odd_counts[field] += 1
        if self.odd_counts[field] <= MAX_ODD_LISTED:
            self.odd_cells.setdefault(field, []).append(OddCell(line, value[:80]))
