"""Tabs in a stored block that set some fields apart, so that those can be cut without reading the JSON.

    [⇥{"item":"Tile","price":9⇥,"cost":7⇥},{"item":"Roof"}⇥]

JSON takes a tab for a space, and holds none inside text. So the block reads as usual, and no cell can forge a
fence. Between the first tab and the last, every second piece is fenced.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from builderhelp.api.results import Row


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


encode = msgspec.json.Encoder(decimal_format="number").encode
_decode_rows = msgspec.json.Decoder(list[Row], float_hook=Decimal).decode
_split_rows = msgspec.json.Decoder(list[msgspec.Raw]).decode


def row_type(fields: Sequence[str], kind: Any, absent: Any) -> Any:
    """A struct of these fields, which leaves out any that is `absent`.

    A field's name need not suit an attribute, so those are numbered: see `__struct_fields__`.
    """
    slots = {f"f{index}": field for index, field in enumerate(fields)}
    return msgspec.defstruct(
        "Row", [(slot, kind, absent) for slot in slots], rename=slots, omit_defaults=True, gc=False
    )


class EncodedRows(msgspec.Struct, array_like=True, gc=False):
    """One row or more, kept as the JSON that will be sent. They are decoded only for one who reads them."""

    apart_by_commas: msgspec.Raw

    def __bool__(self) -> bool:
        return True

    def __len__(self) -> int:
        return len(each_encoded(self))

    def __iter__(self) -> Iterator[Row]:
        return iter(exact_values(self))

    def __getitem__(self, index: Any) -> Any:
        return exact_values(self)[index]

    def __reversed__(self) -> Iterator[Row]:
        return reversed(exact_values(self))

    def index(self, *arguments: Any) -> int:
        return exact_values(self).index(*arguments)

    def count(self, row: Row) -> int:
        return exact_values(self).count(row)


Sequence.register(EncodedRows)


def exact_values(rows: Iterable[Any]) -> list[Row]:
    """Projected rows as dictionaries, with fractions as `Decimal`."""
    return _decode_rows(encode(rows))


def values_of(shown: Iterable[bytes]) -> list[Row]:
    """`exact_values`, for runs of rows that are apart by commas."""
    return _decode_rows(b"[%b]" % b",".join(shown))


def each_encoded(rows: Iterable[Any]) -> list[msgspec.Raw]:
    return _split_rows(encode(rows))


def as_encoded(*runs: Iterable[Any]) -> Any:
    """Rows of any form, one run after another, as a section holds them."""
    rows = b",".join(encode(run)[1:-1] for run in runs if run)
    return EncodedRows(msgspec.Raw(rows)) if rows else []
