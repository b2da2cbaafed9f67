"""Sorts more lines than memory holds: in runs, which wait in a file and are merged as they are read."""

import os
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from typing import IO

LINE_END = "\1"  # which no line may hold
RUN_CHARACTERS = 20_000_000
_PIECE_CHARACTERS = 200_000
_FEWEST_MERGED = 5  # pieces

# Some consecutive lines of a run: the first of them, and their place and length in the file.
_Piece = tuple[str, int, int]


class Sorter:
    """Each heap of lines is sorted apart, and all share the memory."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._held: defaultdict[str, list[str]] = defaultdict(list)
        self.characters = self._held_characters = 0
        self._pieces: defaultdict[str, list[_Piece]] = defaultdict(list)

    def add(self, heap: str, lines: list[str]) -> None:
        self._held[heap] += lines
        characters = sum(map(len, lines))
        self.characters += characters
        self._held_characters += characters
        if self._held_characters >= RUN_CHARACTERS:
            self._write_runs()

    def _write_runs(self) -> None:
        step = sum(map(len, self._held.values())) * _PIECE_CHARACTERS // (self._held_characters + 1) + 1
        for heap, lines in self._held.items():
            lines.sort()
            for start in range(0, len(lines), step):
                place = self._file.tell()
                size = self._file.write(LINE_END.join(lines[start : start + step]).encode())
                self._pieces[heap].append((lines[start], place, size))
        self._file.flush()
        self._held.clear()
        self._held_characters = 0

    def in_order(self, heap: str) -> Iterator[list[str]]:
        self._write_runs()
        waiting: list[str] = []
        left_over = pieces = 0
        for first, place, size in sorted(self._pieces[heap]):
            # No unread line comes before this piece's first. Python's sort merges the runs that it finds.
            if pieces >= _FEWEST_MERGED and len(waiting) >= 2 * left_over:
                waiting.sort()
                cut = bisect_left(waiting, first)
                yield waiting[:cut]
                del waiting[:cut]
                left_over, pieces = len(waiting), 0
            pieces += 1
            waiting += os.pread(self._file.fileno(), size, place).decode().split(LINE_END)
        yield sorted(waiting)
