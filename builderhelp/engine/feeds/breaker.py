"""Leaves a failing back end alone for a while, so that callers do not each wait out the deadline."""

from builderhelp.api.calling import SourceDown

FAILURES_TO_OPEN = 5
FIRST_REST = 2.0
LONGEST_REST = 30.0
LONGEST_RETRY_AFTER = 900.0


class Breaker:
    def __init__(self) -> None:
        self._failures = 0
        self._rest = FIRST_REST
        self._resting_until = 0.0
        self._asked_to_wait_until = 0.0

    def admits(self, now: float) -> bool:
        """After a rest one request goes through, and the next rest begins unless it succeeds."""
        if now < self._asked_to_wait_until:
            return False
        if self._failures < FAILURES_TO_OPEN:
            return True
        if now < self._resting_until:
            return False
        self._rest = min(2 * self._rest, LONGEST_REST)
        self._resting_until = now + self._rest
        return True

    def succeeded(self) -> None:
        self._failures, self._rest = 0, FIRST_REST

    def failed(self, fault: SourceDown, now: float) -> None:
        # A refusal may be about one id, and must not take the source from everyone else.
        if not fault.passing:
            return
        self._failures += 1
        if self._failures == FAILURES_TO_OPEN:
            self._resting_until = now + self._rest
        if fault.retry_after:
            self._asked_to_wait_until = now + min(fault.retry_after, LONGEST_RETRY_AFTER)
