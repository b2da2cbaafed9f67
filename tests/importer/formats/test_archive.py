import zipfile

import pytest

from builderhelp.api import SiteError
from builderhelp.importer.formats.archive import MAX_TABLES, MAX_UNZIPPED_BYTES
from tests.importer.formats.samples import book, cells, dbf, notes, zipped

ROLL = "Parcel,Address\n101,1 Elm St\n"
SALES = "Parcel,Price\n101,5\n"
READ = [["parcel", "address"], ["101", "1 Elm St"]]
CLUTTER = {
    "README.txt": "Parcel\nThe roll, as of today.\n",
    "about.txt": "Ask the assessor.\nOr do not.\n",
    "Record Layout.csv": "Field,Type\nParcel,Text\nAddress,Text\n",
    "guide.pdf": "%PDF",
    "export/": "",
    "__MACOSX/export/._roll.csv": ROLL,
    "export/.DS_Store": "\0\0\0\1Bud1",
}


@pytest.mark.parametrize("wanted", [[], ["Parcel"]])
@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("export/2024/roll.csv", ROLL),
        ("export\\ROLL", ROLL.replace(",", "~")),
        ("./roll.xlsx", book(Roll=[["Parcel", "Address"], [101, "1 Elm St"]])),
        ("roll.json", '[{"Parcel": 101, "Address": "1 Elm St"}]'),
        ("roll.dbf", dbf([("Parcel", "N", 5), ("Address", "C", 9)], [[b"101", b"1 Elm St"]])),
    ],
    ids=lambda value: ascii(value[:12]) if isinstance(value, str) else "bytes",
)
def test_the_table_is_found_among_what_else_a_zip_holds(save, name, content, wanted):
    assert cells(save(zipped({**CLUTTER, name: content})), wanted=wanted) == READ


def test_the_named_columns_pick_among_tables_and_the_report_says_which(save):
    path = save(zipped({"sales.csv": SALES, "roll.csv": ROLL}))
    assert cells(path, wanted=["Parcel", "Address"]) == READ
    assert 'Read "roll.csv" in the zip, and not "sales.csv"' in notes(path, wanted=["Address"])


@pytest.mark.parametrize("other", [SALES, "", 'Parcel,Price\n1,"5\n2,6\n'])
def test_it_asks_where_another_table_fits_or_is_too_damaged_to_tell(save, other):
    path = save(zipped({**CLUTTER, "roll.csv": ROLL, "sales.csv": other}))
    with pytest.raises(SiteError, match=r'Give --member one of: "roll.csv", "sales.csv"\.'):
        cells(path, wanted=["Parcel"], likely={"parcel", "address"})


@pytest.mark.parametrize("member", ["out/Roll_0131.csv", "roll_0131.CSV", "roll_*.csv"])
def test_a_member_is_named_by_path_name_or_pattern(save, member):
    assert cells(save(zipped({"sales.csv": SALES, "out/Roll_0131.csv": ROLL})), member=member) == READ


@pytest.mark.parametrize(("member", "message"), [("rol.csv", "no file"), ("roll.csv", "several files")])
def test_a_member_that_names_no_one_file_is_refused_with_the_choices(save, member, message):
    with pytest.raises(SiteError, match=f'{message}.*"a/roll.csv", "b/roll.csv"'):
        cells(save(zipped({"a/roll.csv": ROLL, "b/roll.csv": ROLL})), member=member)


def test_a_zipped_shapefile_is_read_in_the_code_page_beside_it(save):
    table = dbf([("Owner", "C", 9)], [["Dvořák".encode("cp1250")]])
    path = save(zipped({"p.shp": b"\0\0\x27\x0a", "p.shx": "", "p.prj": "", "p.dbf": table, "P.CPG": "1250"}))
    assert cells(path) == cells(path, member="p.shp") == [["owner"], ["Dvořák"]]


REFUSED = {
    "a zip with a password": zipped({"roll.csv": ROLL}, flag_bits=1),
    "rare method": zipped({"roll.csv": ROLL}, zipfile.ZIP_BZIP2),
    "unpacks to over 4 GB": zipped({"roll.csv": ROLL}, file_size=MAX_UNZIPPED_BYTES + 1),
    "times its size": zipped({"roll.csv": "0" * (17 << 20)}),
    "files that may be tables": zipped({f"{n}.csv": ROLL for n in range(MAX_TABLES + 1)}),
    "Bad CRC": zipped({"roll.csv": ROLL * 1000}, file_size=len(ROLL)),
    "may be cut short": zipped({"roll.csv": ROLL})[:-30],
    "holds nothing": zipped({}),
    'no table, only "guide.pdf"': zipped({"guide.pdf": "%PDF"}),
    "a zip inside a zip": zipped({"inner.zip": zipped({"roll.csv": ROLL})}),
    '"roll.mdb": it is an Access': zipped({"roll.mdb": b"\0\1\0\0Standard Jet DB", "note.txt": "Hello\n"}),
    '"roll.csv" in the zip: the row that starts on line 2': zipped({"roll.csv": 'Parcel,A\n1,"x\n'}),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_zip_that_cannot_be_read_is_refused_with_the_cause(save, message):
    with pytest.raises(SiteError, match=message):
        cells(save(REFUSED[message]), wanted=["Parcel"])


def test_a_list_of_columns_does_not_pass_for_a_table_without_a_header(save):
    path = save(zipped({"fields.csv": "Field,Type\nParcel,Text\nUse,Text\n", "roll.txt": "101|Home\n"}))
    with pytest.raises(SiteError, match="Give --member"):
        cells(path, wanted=["Parcel"])
