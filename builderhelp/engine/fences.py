"""Tabs in a stored block that set some fields apart, so that those can be cut without reading the JSON.

    [⇥{"item":"Tile","price":9⇥,"cost":7⇥},{"item":"Roof"}⇥]

JSON takes a tab for a space, and holds none inside text. So the block reads as usual, and no cell can forge a
fence. Between the first tab and the last, every second piece is fenced.
"""

from collections.abc import Callable, Iterable, Sequence


def fenced_rows(outside: Sequence[str], inside: Iterable[str]) -> list[str]:
    """Joins each row's two JSON objects."""
    if "{}" in outside:
        raise ValueError("A row has no field ahead of its fence")
    return [
        shown if fenced == "{}" else f"{shown[:-1]}\t,{fenced[1:-1]}\t}}"
        for shown, fenced in zip(outside, inside, strict=True)
    ]


def fenced_block(rows: Iterable[str]) -> bytearray:
    # sqlite3 binds a bytearray at once, but looks for an adapter for bytes.
    return bytearray(f"[\t{','.join(rows)}\t]", "utf-8")


def cutting_at_fences(without_fences: Callable[[bytes], bytes]) -> Callable[[bytes], bytes]:
    """Cuts a block to its rows, less the fenced fields. One with no fences goes the other way."""
    return lambda block: b"".join(block.split(b"\t")[1::2]) or without_fences(block)


def whole_rows(block: bytes) -> bytes:
    return block[1:-1].replace(b"\t", b"")
