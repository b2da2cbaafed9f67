"""Tells whether the event loop has been waiting for the disk."""

import resource
import time
from collections.abc import Callable

_NOTICEABLE_SECONDS = 0.001


def _disk_reads() -> int:
    # A mapped page is read by a fault. The write-ahead log and a large file's end are not mapped.
    usage = resource.getrusage(resource.RUSAGE_SELF)
    return usage.ru_majflt + usage.ru_inblock


class DiskWatch:
    def __init__(
        self,
        clock: Callable[[], float] = time.monotonic,
        time_at_work: Callable[[], float] = time.process_time,
        disk_reads: Callable[[], int] = _disk_reads,
    ) -> None:
        self.clock, self._time_at_work, self._disk_reads = clock, time_at_work, disk_reads
        self._waited, self._reads = clock() - time_at_work(), disk_reads()

    def begin_turn(self, now: float) -> None:
        """Time spent idle before a turn of the loop is no wait for the disk."""
        self._waited = now - self._time_at_work()

    def has_waited(self) -> bool:
        """In this turn. A busy loop that meets one quick read has not: threads would cost more."""
        waited, reads = self.clock() - self._time_at_work(), self._disk_reads()
        has_waited = reads > self._reads and waited - self._waited > _NOTICEABLE_SECONDS
        self._waited, self._reads = waited, reads
        return has_waited
