import pytest

from builderhelp.api import SiteError
from tests.importer.formats.samples import book, cells, notes

ROLL = "0000185005|Residential|1 ELM ST\n0000185324|Residential|3 ELM ST\n"
GROUPED = (
    "Invented Homes,,,,\nSales by Customer Detail,,,,\n,,,,\n,Date,Memo,Amount,Num\n101,,,,\n"
    ',05/22/2024,Draw 1,"6,000.00",1001\nTotal for 101,,,"$6,000.00",\n'
)
LIKELY = {"job", "lot", "address", "warranty", "date", "amount"}


@pytest.mark.parametrize("separator", [*"~^!:*#@`\\¦§þ", "\x1f", "\x01"], ids=ascii)
def test_any_one_character_is_found_as_the_separator(save, separator):
    path = save("Parcel_Owner\n101_DOE, JANE\n102_LEE, KIM\n".replace("_", separator))
    assert cells(path, wanted=["Parcel"]) == [["parcel", "owner"], ["101", "DOE, JANE"], ["102", "LEE, KIM"]]


@pytest.mark.parametrize(
    ("text", "wanted", "first"),
    [
        ("Parcel\n12-34-56\n12-34-57\n", ["Parcel"], ["12-34-56"]),
        ("Parcel-ID\n12-34\n12-35\n", [], ["12-34"]),
        ("Amount,Customer:Job\n5,lee:101\n", ["Job"], ["5", "lee:101"]),
        ("Parcel,Path\n1,a~b~c\n2,d~e~f\n", [], ["1", "a~b~c"]),
        (
            "Parcel   ,Owner\n101      ,DOE    JANE\n102      ,LEE    KIM\n",
            ["Parcel"],
            ["101", "DOE    JANE"],
        ),
    ],
)
def test_marks_and_gaps_inside_cells_part_nothing(save, text, wanted, first):
    assert cells(save(text), wanted=wanted)[1] == first


@pytest.mark.parametrize(("given", "mark"), [("tab", "\t"), ("\\t", "\t"), (" ", " "), ("x", "x")])
def test_a_separator_that_is_given_is_used(save, given, mark):
    path = save("Parcel_Note_Lot\n1,2__3\n".replace("_", mark))
    assert cells(path, separator=given) == [["parcel", "note", "lot"], ["1,2", "", "3"]]


@pytest.mark.parametrize("given", ["", "||", '"', "\n"])
def test_a_separator_that_cannot_be_is_refused(save, given):
    with pytest.raises(SiteError, match="--separator takes one character"):
        cells(save("Parcel\n1\n"), separator=given)


@pytest.mark.parametrize("wanted", [[], ["Parcel"], ["column_1"]])
@pytest.mark.parametrize(
    "content",
    [
        ROLL,
        "101,Roof\n",
        "12-34-56,Roof\n",
        "101\n102\n",
        "County roll\n\n" + ROLL,
        "LOT 1,Warranty,TBD\nLOT 22,Roof,5\n",
        "R-0012,SMITH,N/A,1/2/2024\nR-0013,JONES,400,11/12/2024\n",
        "A,Residential\nB,Residential\n",
        "2024,101\n2024,102\n",
        book(Roll=[[101, "Roof"], [102, "Deck"]]),
    ],
    ids=lambda content: ascii(content[:8]),
)
def test_a_first_row_that_is_a_record_is_never_taken_for_the_header(save, content, wanted):
    with pytest.raises(SiteError, match=r"no header.*--headings.*--no-header"):
        cells(save(content), wanted=wanted, likely=LIKELY)


@pytest.mark.parametrize("cell", ["0000185005", "Residential", "1 ELM ST"])
def test_naming_a_cell_of_the_first_record_does_not_make_it_a_header(save, cell):
    with pytest.raises(SiteError, match="no header: line 1"):
        cells(save(ROLL), wanted=[cell])


@pytest.mark.parametrize(
    "text",
    [
        "Key,2023,2024\n101,400000,410000\n",
        "Key,1/1/2024,2/1/2024\n101,400,410\n",
        "Name,Address 2\nLee,Unit 4\n",
        "Key,1st Draw,2024 Value\n101,5,6\n",
        "Key,Item\n1,Tile\nKey,Item\n2,Door\n",
        "Column1,Column2\n1,2\n",
        "Key,Item\n",
    ],
)
def test_a_header_with_figures_in_it_is_a_header(save, text):
    assert len(cells(save(text))) == text.count("\n")


def test_a_file_without_a_header_keeps_its_first_row_under_the_names_given(save):
    rows = [line.split("|") for line in ROLL.splitlines()]
    assert cells(save(ROLL), headings=()) == [["column_1", "column_2", "column_3"], *rows]
    assert cells(save(ROLL), wanted=["Parcel"], headings=("Parcel", "Use", "Address"))[1:] == rows
    assert cells(save("1|DOE, JANE\n"), headings=("Parcel", "Owner"))[1] == ["1", "DOE, JANE"]
    assert cells(save("1~a~\n2~b~\n"), headings=("Parcel", "Use"))[1] == ["1", "a", ""]
    assert cells(save(book(Roll=[[101, "Roof"]])), headings=())[1] == ["101", "Roof"]


@pytest.mark.parametrize("headings", [("Parcel", "Address"), ("Parcel", "Use", "Address", "Value")])
def test_too_few_or_too_many_headings_are_refused(save, headings):
    with pytest.raises(SiteError, match=f"it has 3 columns, and --headings names {len(headings)}"):
        cells(save(ROLL), headings=headings)


def test_a_header_that_the_options_call_a_record_is_pointed_out(save):
    assert "looks like a header" in notes(save("Parcel,Use\n101,Home\n"), headings=())


@pytest.mark.parametrize("likely", [(), LIKELY])
@pytest.mark.parametrize("wanted", [[], ["column_1"], ["column_1", "Amount"]])
@pytest.mark.parametrize("text", [GROUPED, ",Date,Memo\n101,05/22/2024,Draw\n102,05/23/2024,Deposit\n"])
def test_a_header_whose_first_cell_is_empty_is_found(save, text, wanted, likely):
    fields, first, *_ = cells(save(text), wanted=wanted, likely=likely)
    assert (fields[:3], first[0]) == (["column_1", "date", "memo"], "101")


def test_likely_headings_pick_the_header_from_below_a_full_title(save):
    path = save("Warranty\nPrinted by,Dana,For,Invented Homes\nJob,Address,Kind\nA,Elm St,Warranty\n")
    assert cells(path, likely=LIKELY) == [["job", "address", "kind"], ["A", "Elm St", "Warranty"]]


def test_likely_headings_pick_the_sheet_unless_the_wanted_ones_do(save):
    sheets = {"Cover": [["Job"], ["Key", "Value"]], "Jobs": [["Job", "Lot", "Address"], [1, 2, "Elm St"]]}
    path = save(book(Blank=[], **sheets))
    assert cells(path, likely=LIKELY)[0] == ["job", "lot", "address"]
    assert cells(path, wanted=["Parcel"], likely=LIKELY)[0] == ["job", "lot", "address"]
    assert cells(path, wanted=["Key"], likely=LIKELY)[0] == ["key", "value"]


@pytest.mark.parametrize("place", range(3))
def test_a_record_that_holds_a_likely_heading_is_a_record(save, place):
    rows = [[f"JOB-{number}", "Warranty" if number == place else "Roof"] for number in range(3)]
    path = save("Key,Kind\n" + "\n".join(map(",".join, rows)))
    assert cells(path, likely=LIKELY) == [["key", "kind"], *rows]
