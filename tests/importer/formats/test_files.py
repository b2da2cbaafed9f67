import json
import os
import threading
import zipfile
from datetime import date, datetime

import openpyxl
import pytest

from builderhelp.api.errors import SiteError
from builderhelp.importer.formats import workbook
from builderhelp.importer.report import Ledger, Reason
from tests.importer.formats.samples import zipped
from tests.importer.tables import read

ROWS = [
    {"parcel": "007", "item": "Peña door", "amount": 1234.5, "issued": "2024-01-31"},
    {"parcel": "5391", "item": "Tile, blue", "amount": -20, "issued": "2024-02-03"},
]
PLAIN = 'Parcel,Item,Amount,Issued\n007,Peña door,1234.5,2024-01-31\n5391,"Tile, blue",-20,2024-02-03\n'
EUROPEAN = (
    "Parcel;Item;Amount;Issued\r\n007;Peña door;1.234,50 €;31.01.2024\r\n5391;Tile, blue;-20,00 €;03.02.2024"
)
SPREADSHEET = (
    'Selections,,,,\n,,,,\nPARCEL ,ITEM,AMOUNT,ISSUED,\n="007",Peña\xa0door,"$1,234.50 ",1/31/2024,\n'
    '5391,"Tile, blue",($20.00),2/3/2024,\nTotal,,"$1,214.50",,\n,,,,\n'
)
RECORDS = [
    {"Parcel": "007", "Item": "Peña door", "Amount": 1234.5, "Issued": "2024-01-31T00:00:00.000"},
    {"Parcel": 5391.0, "Item": "Tile, blue", "Amount": "-20", "Issued": 1706936400000, "Gone": None},
]
FEATURES = [{"type": "Feature", "geometry": {"coordinates": [1, 2]}, "properties": each} for each in RECORDS]
OLD_OFFICE = b"\xd0\xcf\x11\xe0".ljust(512, b"\0")
SAVED = {
    "plain": PLAIN.encode(),
    "byte order mark": PLAIN.encode("utf-8-sig"),
    "windows": PLAIN.replace("\n", "\r\n").encode("cp1252"),
    "old mac": PLAIN.replace("\n", "\r").replace("ñ", "n\u0303").encode(),
    "unicode text": EUROPEAN.replace(";", "\t").encode("utf-16"),
    "european": EUROPEAN.encode("cp1252"),
    "declared separator": ("sep=|\n" + EUROPEAN.replace(";", "|")).encode(),
    "tildes": EUROPEAN.replace(";", "~").encode(),
    "zip": zipped({"data/selections.csv": PLAIN}),
    "spreadsheet": SPREADSHEET.encode(),
    "json": json.dumps(RECORDS).encode(),
    "json from windows": json.dumps({"count": 2, "value": RECORDS}, ensure_ascii=False).encode("utf-16"),
    "json lines": "\n".join(map(json.dumps, RECORDS)).encode(),
    "geojson": json.dumps({"type": "FeatureCollection", "features": FEATURES}).encode(),
    "arcgis": json.dumps({"fields": [{}], "features": [{"attributes": each} for each in RECORDS]}).encode(),
}


@pytest.fixture
def save_book(tmp_path):
    def save_book(merge=(), **sheets):
        book = openpyxl.Workbook()
        book.remove(book.active)
        for name, rows in sheets.items():
            sheet = book.create_sheet(name)
            for row in rows:
                sheet.append(row)
        for cells in merge:
            sheet.merge_cells(cells)
        book.save(tmp_path / "book.xlsx")
        return tmp_path / "book.xlsx"

    return save_book


@pytest.mark.parametrize("form", SAVED)
def test_the_same_table_reads_the_same_however_it_was_saved(save, form):
    assert read(save(SAVED[form])) == ROWS


def test_a_workbook_reads_like_its_csv_from_the_sheet_that_has_the_column(save_book):
    table = [
        [],
        [None, "Parcel", "Item", "Amount", "Issued"],
        [None, "007", "Peña door", 1234.5, date(2024, 1, 31)],
        [None, 5391, "Tile, blue", -20, datetime.fromisoformat("2024-02-03")],
    ]
    assert read(save_book(Cover=[["Selections"]], Data=table)) == ROWS


def test_a_sheet_is_picked_by_name_and_a_slip_is_mended(save_book):
    path = save_book(Lots=[["Parcel"], ["1"]], Permits=[["Parcel"], ["2"]])
    assert read(path, sheet="permits") == [{"parcel": "2"}]
    with pytest.raises(SiteError, match='Did you mean "Permits"'):
        read(path, sheet="Permit")


def test_a_merged_id_covers_its_rows_and_a_merged_amount_counts_once(save_book):
    table = [[], [None, "Parcel", "Item", "Price"], [None, "7", "Tile", 100], [None, None, "Grout", None]]
    assert read(save_book(Data=table, merge=["B3:B4", "D3:D4"])) == [
        {"parcel": "7", "item": "Tile", "price": 100},
        {"parcel": "7", "item": "Grout"},
    ]


def test_a_workbook_keeps_error_cells_drops_float_noise_and_shows_damaged_ids(save_book):
    table = [["Parcel", "Price"], [1, 0.1 + 0.2], [2, "#DIV/0!"], [4219928301030000, 1], [3, 1.234]]
    ledger = Ledger()
    assert [row["price"] for row in read(save_book(Data=table), ledger=ledger)] == [0.3, "#DIV/0!", 1.234]
    assert [(row.line, row.reason) for row in ledger.rows] == [(4, Reason.DAMAGED)]


def test_a_workbook_that_unpacks_past_the_limit_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "big.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sheet.xml", " " * 2000)
        archive.filelist[0].file_size = workbook.MAX_UNPACKED_BYTES + 1  # as its directory states it
    with pytest.raises(SiteError, match="unpacks to over"):
        read(tmp_path / "big.xlsx")


@pytest.mark.parametrize("encoding", ["utf-8", "cp1252"])
def test_an_accent_deep_in_a_file_settles_its_encoding(save, encoding):
    text = "Parcel,Name\n" + f"1,{'x' * 200}\n" * 3000 + "2,Peña\n"
    assert read(save(text.encode(encoding)))[-1]["name"] == "Peña"


def test_line_numbers_count_the_breaks_inside_cells(save):
    ledger = Ledger()
    rows = read(save('Parcel,Note\r\n1,"one\r\ntwo"\r\nTBD,x\r\n'), ledger=ledger)
    assert rows == [{"parcel": "1", "note": "one\ntwo"}]
    assert [row.line for row in ledger.rows] == [4]


def test_repeated_and_missing_headings_lose_no_column(save):
    assert read(save("Parcel,Note,note,,Note 2,\n1,a,b,c,d,\n")) == [
        {"parcel": "1", "note": "a", "note_3": "b", "column_4": "c", "note_2": "d"}
    ]


def test_nested_json_becomes_columns(save):
    assert read(save('[{"Parcel": "1", "item": {"name": "Tile", "cost": 5}}]')) == [
        {"parcel": "1", "item_name": "Tile", "item_cost": 5}
    ]


def test_a_pipe_is_read_like_a_file(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    threading.Thread(target=pipe.write_bytes, args=[PLAIN.encode()]).start()
    assert read(pipe) == ROWS


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "it is empty"),
        ('Parcel,Item\n1,ok\n2,"Big door\n3,tile\n', "line 3 has a stray quote"),
        ('Parcel,Who,Item\n1,lee,"Big door\n2,kim,Pipe 3"\n', "line 2 takes the rows below"),
        ("Parcel,Item\n1,Tile\n\nParcel,Cost\n1,300\n", "line 4 starts a table with other columns"),
        ("Parcel,Parcel\n1,2\n", '2 columns are headed "Parcel"'),
        ("Parcel Number,Item\n1,x\n", 'Try --parcel "Parcel Number"'),
        ("Item;APN\nx;1\n", 'Try --parcel "APN"'),
        ("<html><table>", "web page"),
        (b"%PDF-1.7", "PDF"),
        (OLD_OFFICE + "EncryptedPackage".encode("utf-16-le"), "a workbook with a password"),
        (OLD_OFFICE + b"\x09\x08\x10\0\0\x06\x05\0" + bytes(12) + b"\x2f\0", "a workbook with a password"),
        (
            zipped({"mimetype": "", "META-INF/manifest.xml": "<encryption-data/>"}),
            "a workbook with a password",
        ),
        (OLD_OFFICE, "cannot be read as a workbook"),
        (b"SQLite format 3\0" + bytes(52) + b"GPKG", "a GeoPackage that is damaged"),
        (b"SQLite format 3\0" + bytes(60), "an SQLite database"),
        (b"\0\x01\0\0Standard ACE DB\0", "an Access database"),
        (b"PAR1\x15\x04", "a Parquet file"),
        (b"7z\xbc\xaf\x27\x1c", "a 7z archive. Unpack"),
        (b"Rar!\x1a\x07", "a RAR archive"),
        (b"\x1f\x8b\x08", "gzip. Unpack"),
        (b"roll.csv".ljust(257, b"\0") + b"ustar\0", "a tar archive"),
        (b"\0\0\x27\x0a" + bytes(96), "a Shapefile, without its .dbf"),
        ('<?xml version="1.0"?>\n<kml>', "a KML map"),
        (zipped({"[Content_Types].xml": "", "word/document.xml": ""}), "a Word document"),
        (zipped({"roll.gdb/a00000001.gdbtable": "x"}), "a file geodatabase"),
        ("Parcel      Owner          Value\n101         DOE JANE       410000\n", "fixed-width"),
        ("101   DOE, JANE    410000\n102   LEE, KIM      98000\n", "fixed-width"),
        ("".join(f"{n:012}{'DOE':X<60}\n" for n in range(5)), "fixed-width"),
        (b"PK\x03\x04broken", "cannot be read as a workbook"),
        (b"Parcel\n\x81\x8d\x8f\n", "not text in UTF-8"),
        ("Parcel\n" + "x" * (5 << 20), "not a table"),
        ('[{"Parcel": "1"},', "not valid JSON"),
        ("[" * 100_000, "not valid JSON"),
        ('[{"Parcel": "\\ud800"}]', "not text"),
        ('{"features": [], "exceededTransferLimit": true}', "only the first page"),
    ],
    ids=lambda value: value[:24] if isinstance(value, str) else None,
)
def test_a_file_that_cannot_be_read_is_refused_with_the_cause(save, content, message):
    with pytest.raises(SiteError, match=message):
        read(save(content))
