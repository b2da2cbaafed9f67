"""Counts the calls that are under way, so that one caller's slow calls leave room for everyone else's."""

from builderhelp.mcp import messages
from builderhelp.mcp.messages import ProtocolError

MAX_CALLS = 4_000
MAX_CALLS_A_CALLER = 500  # under what one source may have waiting
MAX_CALLS_A_CALLER_WHEN_BUSY = 10  # once half of all the room is taken


class InFlight:
    def __init__(self) -> None:
        self._by_subject: dict[str, int] = {}
        self._total = 0

    def enter(self, subject: str) -> None:
        own = self._by_subject.get(subject, 0)
        if own >= MAX_CALLS_A_CALLER:
            raise ProtocolError(
                429, messages.INVALID_REQUEST, f"You have {own} calls under way. Wait for one to end."
            )
        if self._total * 2 >= MAX_CALLS and (own >= MAX_CALLS_A_CALLER_WHEN_BUSY or self._total >= MAX_CALLS):
            raise ProtocolError(503, messages.INTERNAL_ERROR, "The server is busy. Try again in a moment.")
        self._by_subject[subject] = own + 1
        self._total += 1

    def leave(self, subject: str) -> None:
        self._total -= 1
        if own := self._by_subject.pop(subject) - 1:
            self._by_subject[subject] = own
