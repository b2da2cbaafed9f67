"""JSON as results carry it: amounts are numbers, and stay exact."""

from collections.abc import Iterable, Iterator, Sequence
from decimal import Decimal
from typing import Any

import msgspec

from builderhelp.api.results import Row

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
