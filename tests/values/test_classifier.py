import csv
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builderhelp.api.errors import SiteError
from builderhelp.values.converter import read_simple_column
from builderhelp.values.numbers import read_number
from tests.importer.tables import read


@pytest.fixture
def column(tmp_path):
    def column(heading, cells, separator=",", **options):
        with (tmp_path / "file.csv").open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=separator).writerows(
                [["Parcel", heading], *(["1", cell] for cell in cells)]
            )
        return [[*row.values(), None][1] for row in read(tmp_path / "file.csv", **options)]

    return column


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["$2,824.00", "", "", "0"], [2824, None, None, 0]),
        (["(1,200.50)", "$(3.10)", "45-", "\u22127", "$ -"], [-1200.5, -3.1, -45, -7, 0]),
        (["1.234,5", "1.234", "12,5 €"], [1234.5, 1234, 12.5]),
        (["1\xa0234,5", "1 000 000"], [1234.5, 1000000]),
        (["CHF 1'234.50", "1200 USD", ".5"], [1234.5, 1200, 0.5]),
        (["1,234", "12"], [1234, 12]),
        (["1.234", "12"], [1.234, 12]),
        (["12.5%", "100 %"], [0.125, 1]),
        (["50%", "25%", "75", "0"], [0.5, 0.25, "75", 0]),
        (["1.2345E+04", "5e-3"], [12345, 0.005]),
        (["12345678901234567.89"], [Decimal("12345678901234567.89")]),
        (["1", "2", "about 3", "#N/A", "TBD", "NaN"], [1, 2, "about 3", "#N/A", "TBD", "NaN"]),
        (["1.5", "2.5", "1,5"], [1.5, 2.5, "1,5"]),
        (["TRUE", "false"], [True, False]),
        (["Yes", "No"], ["Yes", "No"]),
        (["22903", "02134"], ["22903", "02134"]),
        (["3115000950000002002"], ["3115000950000002002"]),
        (["370085E00", "1E5"], ["370085E00", "1E5"]),
        (["White", "Grey", "7008", "1/2/2024"], ["White", "Grey", "7008", "1/2/2024"]),
        (["1", "2", "3", "4.10", "4.A", "4.B", "12B"], ["1", "2", "3", "4.10", "4.A", "4.B", "12B"]),
        (["10-12-14", "1.2.10"], ["10-12-14", "1.2.10"]),
        (["1/31/2024", "2/3/2024", "4/20/215"], ["2024-01-31", "2024-02-03", "4/20/215"]),
        (["31.01.2024", "02.03.2024"], ["2024-01-31", "2024-03-02"]),
        (["3/3/2024", "2024/2/1"], ["2024-03-03", "2024-02-01"]),
        (["31 Jan 2024", "Feb. 3rd, 2024", "03-FEB-24"], ["2024-01-31", "2024-02-03", "2024-02-03"]),
        (["2003/01/31 05:00:00+00", "1/13/2024 12:00:00 AM"], ["2003-01-31", "2024-01-13"]),
        (["2019/09/03 17:33:04+00", "1/13/2024 1:05 PM"], ["2019-09-03T17:33:04Z", "2024-01-13T13:05:00"]),
        (["2024-03-01T09:00:00-0500"], ["2024-03-01T09:00:00-05:00"]),
    ],
)
def test_cells_are_read_as_their_writer_meant(column, cells, values):
    found = column("Thing", cells)
    assert (found, list(map(type, found))) == (values, list(map(type, values)))


@pytest.mark.parametrize(
    ("heading", "value"),
    [
        *(
            (heading, "45322")
            for heading in ["ZIP", "Zip Code", "Permit No.", "Job #", "RecordID_Int", "Serial"]
        ),
        *(
            (heading, 45322)
            for heading in ["Number of Stories", "Cost per Unit", "Cost to Date", "Approved", "Add-on"]
        ),
        *(
            (heading, "2024-01-31")
            for heading in ["Closing Date", "Issued", "SALEDATE", "Signed On", "Payment Date"]
        ),
    ],
)
def test_a_heading_tells_an_id_from_an_amount_from_a_count_of_days(column, heading, value):
    assert column(heading, ["45322"]) == [value]


def test_one_number_does_not_retype_a_column_of_words_about_money(column):
    assert column("Payment Method", ["wire", "cash", "1042"]) == ["wire", "cash", "1042"]


def test_an_untidy_cost_column_is_still_numbers(column):
    assert column("Cost", ["ask Sam", "see quote", "0500"]) == ["ask Sam", "see quote", 500]


@pytest.mark.parametrize(
    ("cells", "option", "values"),
    [
        (["01/02/2024"], {"dates": "day-first"}, ["2024-02-01"]),
        (["13/01/2024", "01/13/2024"], {"dates": "month-first"}, ["13/01/2024", "2024-01-13"]),
        (["1.234"], {"decimal": "comma"}, [1234]),
        (["1,234", "5"], {"decimal": "comma"}, [1.234, 5]),
        (["1,234", "1.5", "1,5"], {"decimal": "point"}, [1234, 1.5, "1,5"]),
    ],
)
def test_a_column_with_two_readings_is_refused_until_an_option_settles_it(column, cells, option, values):
    with pytest.raises(SiteError, match=rf'"Thing", "{cells[0]}" \(line 2\).*--{next(iter(option))} '):
        column("Thing", cells, ";")
    assert column("Thing", cells, ";", **option) == values


def test_evidence_at_the_end_of_a_long_file_settles_its_start(column):
    assert column("Thing", ["01/02/2024"] * 4500 + ["02/13/2024"])[0] == "2024-01-02"


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.integers(-(10**16), 10**16), min_size=1, max_size=4), st.sampled_from(["${:,}", "{}"]))
def test_amounts_stay_exact_on_the_quick_path_and_the_slow(cents, spelling):
    amounts = [Decimal(each).scaleb(-2) for each in cents]
    cells = [spelling.format(amount) for amount in amounts]
    values = [read_number(cell, "point") for cell in cells]
    assert [Decimal(str(value)) for value in values] == amounts
    assert read_simple_column(cells, "point") in (None, values)
