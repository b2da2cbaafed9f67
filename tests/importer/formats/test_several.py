import pytest

from builderhelp.api import SiteError
from builderhelp.importer.formats.files import open_table
from tests.importer.formats.samples import book, cells

MAY = "Job,Item,Amount\n1,Tile,5\n2,Door,6\n"


def test_files_are_one_table_whatever_their_format_and_order_of_columns(save):
    june = save(book(June=[["Draws"], ["AMOUNT", "job", "Item "], [7, 3, "Deck"]]), "june.xlsx")
    july = save("Item;Job;Amount;\nRoof;4;8;\n", "july.csv")
    assert cells(save(MAY), june, july, wanted=["Job"]) == [
        ["job", "item", "amount"],
        ["1", "Tile", "5"],
        ["2", "Door", "6"],
        ["3", "Deck", "7"],
        ["4", "Roof", "8"],
    ]


def test_every_line_is_traced_to_its_file(save):
    may, june = save(MAY, "may.csv"), save("Draws\nJob,Item,Amount\n3,Deck,oak,7\n4,Roof,8\n", "june.csv")
    with open_table([may, june], ["Job"]) as table:
        batches = list(table.batches)
    assert [table.where(batch.lines[0]) for batch in batches] == ["line 2 of may.csv", "line 3 of june.csv"]
    assert list(map(table.where, table.lines_above)) == ["line 1 of june.csv"]
    assert list(map(table.where, batches[1].overlong)) == ["line 3 of june.csv"]
    with open_table([may], ["Job"]) as table:
        assert table.where(2) == "line 2"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Job,Item,Cost\n3,Deck,7\n", 'not those of may.csv: it lacks "Amount" and adds "Cost"'),
        ("Job,Item,Amount,Amount\n3,Deck,7,8\n", 'adds "Amount"'),
        ("Job,Item,Amount,\n3,Deck,7,8\n", "a further column without a heading"),
        (MAY, "the same rows as may.csv"),
        (book(Copy=[["Item", "Job", "Amount"], ["Tile", 1, 5], ["Door", 2, 6]]), "the same rows as may.csv"),
        ("Job,Item,Amount\n3,Deck,7\n4,Ro", "as if it was cut short"),
        ("", "it is empty"),
    ],
    ids=range(7),
)
def test_a_file_that_does_not_belong_is_refused_by_name(save, content, message):
    last = save("Job,Item,Amount\n9,Sink,1\n", "july.csv")
    with pytest.raises(SiteError, match=f"^june.csv: .*{message}"):
        cells(save(MAY, "may.csv"), save(content, "june.csv"), last, wanted=["Job"])


def test_months_without_rows_are_not_copies_of_each_other(save):
    quiet = [save("Job,Item,Amount\n", name) for name in ("march.csv", "april.csv")]
    assert cells(*quiet, save(MAY)) == cells(save(MAY))


def test_the_signs_of_a_cut_in_any_file_reach_the_check_against_the_last_import(save):
    may = save(MAY, "may.csv")
    with open_table([save("Job,Item,Amount\n3,Deck,7\n4,Roof\n"), may], ["Job"]) as table:
        assert [*table.batches][-1].ends_short
    with open_table([save("Job,Item,Amount\n3,Deck,7"), may], ["Job"]) as table:
        assert not table.grid.ends_in_newline


def test_files_of_one_name_are_told_apart_by_their_folders(save):
    with pytest.raises(SiteError, match=r"june.draws\.csv: it has the same rows as .*may.draws\.csv"):
        cells(save(MAY, "may/draws.csv"), save(MAY, "june/draws.csv"))
