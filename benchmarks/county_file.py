"""Invented sales in the shape that counties publish: in no order, with addresses, dates and money."""

import csv
import random
from datetime import date, timedelta
from itertools import product
from pathlib import Path

OPTIONS = ("--jurisdiction", "county", "--parcel", "parcel", "--scope", "property:read", "--public-record")

_SALES_A_PARCEL = 2
_STARTS = ("OAK", "ELM", "ASH", "FOX", "MILL", "STONE", "BROOK", "GLEN", "FAIR", "RED", "LONG", "WEST")
_MIDDLES = ("", "EN", "ER", "ING", "LE", "S")
_ENDS = ("WOOD", "FIELD", "DALE", "VIEW", "FORD", "TON", "HILL", "CREST", "MONT", "RIDGE")
_STREETS = [
    f"{start}{middle}{end} {kind}"
    for start, middle, end, kind in product(_STARTS, _MIDDLES, _ENDS, ("RD", "ST", "AVE", "LN", "CT", "DR"))
]
_USES = ("Single Family", "Townhouse", "Condominium", "Vacant Land", "Commercial")


def write_csv(path: Path, rows: int) -> None:
    chance = random.Random(0)
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["Parcel", "Address", "Zip", "Use", "Sale Date", "Sale Price", "Acres"])
        for _ in range(rows):
            parcel = chance.randrange(rows // _SALES_A_PARCEL)
            sold = date(1990, 1, 1) + timedelta(chance.randrange(13_000))
            writer.writerow(
                [
                    f"{parcel // 1000 + 1:05}-00-{parcel % 1000:03}",
                    f"{parcel * 7 % 9973 + 1} {_STREETS[parcel // 40 % len(_STREETS)]}",
                    22900 + parcel // 20_000,
                    _USES[parcel % len(_USES)],
                    f"{sold.month}/{sold.day}/{sold.year}",
                    f"${chance.randrange(20_000, 2_000_000):,}.00" if chance.random() < 0.9 else "",
                    f"{parcel % 997 / 100:.3f}",
                ]
            )
