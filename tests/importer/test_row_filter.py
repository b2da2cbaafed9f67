from builderhelp.importer.report import Ledger, Reason
from tests.importer.tables import read

SHEET = [
    ("Permit report", Reason.TITLE),
    ("Parcel,Item,Amount,Note", None),
    ("Phase 2,,,", Reason.HEADING),
    ("10-1,Tile,5,", "taken"),
    ("10-2,,,", "taken"),
    ("370085E00,Tile,5,", "taken"),
    ("0001E00011000000,Total Wine sign,5,", "taken"),
    ("10-1,Subtotal,5,", "taken"),
    (",,15,", Reason.TOTAL),
    ("Phase 2 total,,15,", Reason.TOTAL),
    ("", Reason.BLANK),
    (",Commercial,,", Reason.HEADING),
    ("PARCEL,ITEM,AMOUNT,NOTE", Reason.HEADER),
    (",Tile,5,", Reason.NO_ID),
    ("0,Tile,5,", Reason.PLACEHOLDER),
    ("n/a,Tile,5,", Reason.PLACEHOLDER),
    ("4.22E+15,Tile,5,", Reason.DAMAGED),
    ('"4,22E+15",Tile,5,', Reason.DAMAGED),
    ("10-3,Tile,1,200,", Reason.OVERLONG),
    ("10-3,Tile, blue,5,note", Reason.OVERLONG),
    ("9" * 201 + ",Tile,5,", Reason.TOO_LONG),
    ("TOTAL,3 items,15,", Reason.TOTAL),
]


def sifted(tmp_path, text, parcel="Parcel"):
    (tmp_path / "file.csv").write_text(text)
    ledger = Ledger()
    rows = read(tmp_path / "file.csv", parcel, ledger=ledger)
    return len(rows), [(row.line, row.reason) for row in ledger.rows]


def test_every_row_is_taken_or_set_aside_with_its_line_and_reason(tmp_path):
    taken, set_aside = sifted(tmp_path, "\n".join(line for line, _ in SHEET))
    assert taken == sum(fate == "taken" for _, fate in SHEET)
    assert set_aside == [(line, fate) for line, (_, fate) in enumerate(SHEET, 1) if isinstance(fate, Reason)]


def test_a_subtotal_that_repeats_its_parcel_is_not_counted_twice(tmp_path):
    text = "Parcel,Item,Trade,Amount\n1,Tile,Floor,5\n1,Grout,Floor,2\n1,Subtotal,,7\n"
    assert sifted(tmp_path, text) == (2, [(4, Reason.TOTAL)])


def test_an_id_over_several_columns_may_have_a_zero_part_but_not_an_unknown_one(tmp_path):
    text = "Block,Lot,Note\n7,0,a\n7,,b\n7,TBD,c\n0,0,d\n"
    assert sifted(tmp_path, text, "Block,Lot") == (2, [(4, Reason.PLACEHOLDER), (5, Reason.PLACEHOLDER)])
