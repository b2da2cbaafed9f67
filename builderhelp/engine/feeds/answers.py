"""A source's recent answers, before any caller's filter."""

from collections import OrderedDict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from builderhelp.engine.sources import Block

MAX_BYTES = 16_000_000
_ENTRY_BYTES = 600
_BLOCK_BYTES = 150

# Blocks by whose they are. The key is None where all of a source's rows are alike in that.
Shares = Mapping[str | None, Sequence[Block]]

# A parcel's or customer's id, and the ids that its rows are filed under: a renamed parcel has several.
Question = tuple[str, tuple[str, ...]]


class Answer(Struct, frozen=True, gc=False):
    shares: Shares
    as_of: float

    @property
    def size(self) -> int:
        blocks = (block for share in self.shares.values() for block in share)
        return _ENTRY_BYTES + sum(_BLOCK_BYTES + len(body) for _, body in blocks)


class Answers:
    """When it is full, the answer that was used longest ago goes."""

    def __init__(self, capacity: int = MAX_BYTES) -> None:
        self._answers: OrderedDict[Question, Answer] = OrderedDict()
        self._room = capacity

    def get(self, question: Question) -> Answer | None:
        answer = self._answers.get(question)
        if answer is not None:
            self._answers.move_to_end(question)
        return answer

    def put(self, question: Question, answer: Answer) -> None:
        if replaced := self._answers.pop(question, None):
            self._room += replaced.size
        self._answers[question] = answer
        self._room -= answer.size
        while self._room < 0:
            self._room += self._answers.popitem(last=False)[1].size
