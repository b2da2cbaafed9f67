"""One odd cell changes no other."""

import csv
import zipfile

import openpyxl
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from builderhelp.api import SiteError
from builderhelp.importer.formats.files import open_grid
from builderhelp.importer.report import Ledger, Reason
from builderhelp.testing import CommandFailed
from tests.importer.tables import read


@pytest.fixture
def table(tmp_path):
    def table(columns, separator=",", **options):
        with (tmp_path / "file.csv").open("w", newline="", encoding="utf-8") as file:
            rows = ([f"P{n}", *row] for n, row in enumerate(zip(*columns.values(), strict=True), 1))
            csv.writer(file, delimiter=separator).writerows([["Parcel", *columns], *rows])
        return [list(row.values())[1:] for row in read(tmp_path / "file.csv", **options)]

    return table


@pytest.mark.parametrize(
    ("heading", "cells", "options", "values"),
    [
        ("Price", ["$18,400", "$2,250", "$4,20"], {}, [18400, 2250, "$4,20"]),
        ("Price", ["18,400", "2,250", "4,20"], {}, [18400, 2250, "4,20"]),
        ("Price", ["18,400", "4,20"], {"decimal": "point"}, [18400, "4,20"]),
        ("Latitude", ["38.03", "38.1234", "38.123"], {"decimal": "comma"}, [38.03, 38.1234, "38.123"]),
        ("Day", ["03/01/2031", "13/01/2031"], {"dates": "month-first"}, ["2031-03-01", "13/01/2031"]),
        ("Sale Date", ["031524", "061519", "010522"], {}, ["2024-03-15", "2019-06-15", "2022-01-05"]),
        ("Sale Date", ["31524", "121519"], {"dates": "month-first"}, ["2024-03-15", "2019-12-15"]),
        ("Sale Date", ["31524", "41524"], {"dates": "month-first"}, ["2024-03-15", "2024-04-15"]),
        ("Price", ["12,50", "13,75", "9"], {"decimal": "point"}, ["12,50", "13,75", 9]),
        ("Sale Date", ["6/15/72", "3/14/24"], {}, ["1972-06-15", "2024-03-14"]),
        ("Warranty Ends", ["6/15/72"], {}, ["2072-06-15"]),
        ("Value Issued", ["45000", "62000"], {}, [45000, 62000]),
        ("Deed", ["412 118", "98 207"], {}, ["412 118", "98 207"]),
        ("Land", ["412 118", "98 207 €", "5 €"], {}, [412118, 98207, 5]),
        ("Spec", ["1.10", "1.1"], {}, ["1.10", "1.1"]),
        ("Acres", ["1.10", "1.1"], {}, [1.1, 1.1]),
        ("Thing", ["22903", "22901", "02134"], {}, [22903, 22901, "02134"]),
    ],
)
def test_each_cell_is_read_rightly_or_kept_as_written(table, heading, cells, options, values):
    assert [value for (value,) in table({heading: cells}, **options)] == values


@pytest.mark.parametrize(
    ("heading", "cells", "option"),
    [
        ("Day", ["03/01/2031"] * 500 + ["13/01/2031"], "--dates"),
        ("Day", ["03/01/2031"] * 15 + ["13/01/2031"], "--dates"),
        ("Date", ["31524", "41524"], "--dates"),
        ("Date", ["240315", "190615"], "--dates"),
        ("Date", ["31524", "121519"], "--dates"),
        ("Pair", ["12,13", "14,15"], "--decimal"),
        ("Spec", ["1.1", "1.2", "1.3", "1.10"], "--type"),
    ],
)
def test_what_could_mean_two_things_is_a_question(table, heading, cells, option):
    with pytest.raises(SiteError, match=option):
        table({heading: cells})


@pytest.mark.parametrize("heading", ["Lots", "Pair"])
def test_a_list_in_one_column_does_not_change_the_decimal_mark_of_the_others(table, heading):
    first, _ = table(
        {heading: ["12,13", "14"], "Sq Ft": ["2,450", "1,875"], "Price": ["$412,500", "$398,000"]}
    )
    assert first == ["12,13", 2450, 412500]


STYLES = [
    ["$18,400", "$2,250", "$900", "$1,234.50"],
    ["18,400", "2,250", "900"],
    ["1.234,50", "2.500", "12,5", "900"],
    ["1200", "900", "45"],
    ["1.5", "2.25", "1.10"],
    ["50%", "25%", "12.5%"],
    ["412 118", "98 207"],
    ["03/01/2031", "3/15/2024", "1/2/24"],
    ["13/01/2031", "02/03/2024"],
    ["2024-01-31", "2024-02-01 00:00:00"],
    ["45322", "45000"],
    ["031524", "121519"],
    ["007", "012"],
    ["true", "false"],
    ["White", "Grey"],
]
CELLS = st.sampled_from(
    [
        *(cell for style in STYLES for cell in style),
        "$4,20",
        "12,13",
        "1.1",
        "5 €",
        "9:30",
        "TBD",
        "",
        "Total",
    ]
)
HEADINGS = st.lists(
    st.sampled_from(["Thing", "Price", "Date", "PO Issued", "Lot", "Size"]),
    min_size=1,
    max_size=3,
    unique=True,
)
quickly = settings(derandomize=True, max_examples=300, deadline=None, suppress_health_check=list(HealthCheck))


def before_and_after(table, columns, added, separator):
    """The cells of the rows that were there, or none where either import stops."""
    columns = {**columns, "Item": ["Tile"] * len(next(iter(columns.values())))}
    try:
        before = table(columns, separator)
        after = table(
            {
                name: [*cells, cell]
                for (name, cells), cell in zip(columns.items(), [*added, "Roof"], strict=True)
            },
            separator,
        )
    except SiteError:
        return []
    return [pair for old, new in zip(before, after, strict=False) for pair in zip(old, new, strict=True)]


@quickly
@given(HEADINGS, st.sampled_from(",;"), st.data())
def test_adding_any_row_changes_no_value_of_another_or_the_import_stops(table, headings, separator, data):
    """Each column is written one way, as by a program, and has three rows or more."""
    count = data.draw(st.integers(3, 6))
    styles = [st.sampled_from(data.draw(st.sampled_from(STYLES))) for _ in headings]
    columns = {
        name: data.draw(st.lists(style, min_size=count, max_size=count))
        for name, style in zip(headings, styles, strict=True)
    }
    for old, new in before_and_after(table, columns, [data.draw(CELLS) for _ in headings], separator):
        assert (old, type(old)) == (new, type(new))


@quickly
@given(HEADINGS, st.sampled_from(",;"), st.data())
def test_in_any_jumble_a_row_never_turns_one_reading_into_another(table, headings, separator, data):
    """Where half of a column is words, one row does decide whether its cells are read or stay as written."""
    count = data.draw(st.integers(1, 5))
    columns = {name: data.draw(st.lists(CELLS, min_size=count, max_size=count)) for name in headings}
    written = {cell for cells in columns.values() for cell in cells}
    for old, new in before_and_after(table, columns, [data.draw(CELLS) for _ in headings], separator):
        assert old == new or old in written or new in written


@pytest.mark.parametrize(
    ("last", "is_total"),
    [
        ("101,ames,,Job total,,1500", True),
        ("101,ames,,Total for Ames,,1499", True),
        ("101,ames,3,Subtotal,3/21/2024,1500", True),
        ("101,ames,,Total change orders,,1500", True),
        ("101,ames,3,Total kitchen remodel,,500", False),
        ("101,ames,3,Kitchen total,3/21/2024,700", False),
    ],
)
def test_a_subtotal_is_set_aside_and_a_record_about_a_total_is_not(tmp_path, last, is_total):
    rows = "Parcel,Customer,Number,Item,Day,Price\n"
    rows += "101,ames,1,Porch,3/15/2024,1000\n101,ames,2,Deck,3/20/2024,500\n"
    (tmp_path / "file.csv").write_text(rows + last)
    read(tmp_path / "file.csv", ledger=(ledger := Ledger()))
    assert ledger.counts[Reason.TOTAL] == is_total


@pytest.mark.parametrize("rows", ["5,,12\n5,12,", "7-1,2,3\n7,1-2,3"])
def test_columns_that_join_into_one_id_stop_the_import(load, rows):
    with pytest.raises(CommandFailed, match=r"(?s)line 2.*line 3.*--allow-merges"):
        load("roll", f"Map,Block,Lot\n{rows}\n", "--parcel=Map,Block,Lot")


@pytest.mark.parametrize("separator", "|\t")
def test_a_cell_that_only_begins_with_a_quote_mark_is_kept_as_written(tmp_path, separator):
    text = 'Parcel|Legal|Owner\n1|"OAK HILL" LOT 4|"AL" ROE\n2|"A|DOE\n3|"B|C"|"two\nlines"\n'
    (tmp_path / "roll.txt").write_text(text.replace("|", separator))
    assert [list(row.values())[1:] for row in read(tmp_path / "roll.txt")] == [
        ['"OAK HILL" LOT 4', '"AL" ROE'],
        ['"A', "DOE"],
        [f"B{separator}C", "two\nlines"],
    ]


def test_an_id_merged_over_rows_of_an_open_document_covers_each(tmp_path):
    def cell(text, more=""):
        return (
            f'<table:table-cell office:value-type="string"{more}><text:p>{text}</text:p></table:table-cell>'
        )

    rows = [
        cell("Parcel") + cell("Item"),
        cell(101, ' table:number-rows-spanned="2"') + cell("Roof"),
        "<table:covered-table-cell/>" + cell("Tile"),
    ]
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"'
        for name in ("office", "table", "text", "manifest")
    )
    sheet = (
        '<table:table table:name="S">'
        + "".join(f"<table:table-row>{row}</table:table-row>" for row in rows)
        + "</table:table>"
    )
    with zipfile.ZipFile(tmp_path / "book.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", f"<manifest:manifest {spaces}/>")
        body = f"<office:body><office:spreadsheet>{sheet}</office:spreadsheet></office:body>"
        book.writestr("content.xml", f"<office:document-content {spaces}>{body}</office:document-content>")
    assert [row["parcel"] for row in read(tmp_path / "book.ods")] == ["101", "101"]


def test_a_formula_with_no_stored_value_is_reported(tmp_path):
    book = openpyxl.Workbook()
    for row in (["Parcel", "Price"], ["1", 5], ["2", "=B2*2"]):
        book.active.append(row)
    book.save(tmp_path / "book.xlsx")
    with open_grid(tmp_path / "book.xlsx", ["Parcel"]) as grid:
        assert "formula with no stored value: B3." in grid.notes[0]


@pytest.mark.parametrize(
    ("last", "is_record"),
    [
        ("101,,1000", False),
        ("101,Lot 101 Ttl,1000", False),
        ("101,,700", True),
        ("101,Total Comfort thermostat,1000", True),
        ("102,Irrigation total,900", True),
    ],
)
def test_a_subtotal_is_told_from_a_record_that_looks_like_one(load, last, is_record):
    report = load("orders", f"Parcel,Item,Price\n101,Deck,500\n101,Fence,500\n{last}\n")
    assert report["rows_taken"] == 2 + is_record
