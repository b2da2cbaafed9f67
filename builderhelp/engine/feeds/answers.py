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
        self._answers: OrderedDict[str, Answer] = OrderedDict()
        self._room = capacity

    def get(self, key: str) -> Answer | None:
        answer = self._answers.get(key)
        if answer is not None:
            self._answers.move_to_end(key)
        return answer

    def put(self, key: str, answer: Answer) -> None:
        if replaced := self._answers.pop(key, None):
            self._room += replaced.size
        self._answers[key] = answer
        self._room -= answer.size
        while self._room < 0:
            self._room += self._answers.popitem(last=False)[1].size
