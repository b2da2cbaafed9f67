"""JSON as results carry it: amounts are numbers, and stay exact."""

from decimal import Decimal
from typing import Any

import msgspec

from builderhelp.api.results import Row

encode = msgspec.json.Encoder(decimal_format="number").encode
_decode_rows = msgspec.json.Decoder(list[Row], float_hook=Decimal).decode


def exact_values(rows: list[Any]) -> list[Row]:
    """Projected rows as dictionaries, with fractions as `Decimal`."""
    return _decode_rows(encode(rows))
