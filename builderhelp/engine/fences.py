"""Tabs in a stored block that set some fields apart, so that those can be cut without reading the JSON.

    [⇥{"item":"Tile","price":9⇥,"cost":7⇥},{"item":"Roof"⇥⇥}⇥]

JSON takes a tab for a space, and holds none inside text. So the block reads as usual, and no cell can forge a
fence. Between the first tab and the last, every second piece is fenced.
"""

from collections.abc import Callable

FENCE = b"\t"
FENCED_BLOCK = b"[\t%b\t]"


def outside_fences(without_fences: Callable[[bytes], bytes], block: bytes) -> bytes:
    """Its rows apart by commas, less the fenced fields. A block that has no fences goes the other way."""
    return b"".join(block.split(FENCE)[1::2]) or without_fences(block)


def whole_rows(block: bytes) -> bytes:
    return block[1:-1].replace(FENCE, b"")
