from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
import tomlkit

from builderhelp import Column
from builderhelp.api.drivers import Description
from builderhelp.sources.definition import parse_source
from builderhelp.sources.live.shape import IdSpelling, LiveSpec, Shape


def read(field, value, kind="unknown", declared=None, zone=UTC, scope="selections:read", **keys):
    keys |= {"driver": "any", "scope": scope, "fields": [field], "types": {field: declared or "unknown"}}
    spec = LiveSpec(parse_source("items", tomlkit.dumps(keys)), IdSpelling(columns=("pin",)), None)
    shape = Shape(spec, Description([Column("pin"), Column(field, kind)]), zone)
    return shape.served({field: value}).get(field)


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("extra", "1200.50", 1200.5),
        ("extra", "$1,200", 1200),
        ("extra", "1.200,50 €", 1200.5),
        ("lot", "$85,000", 85000),
        ("lot", Decimal("85000.50"), Decimal("85000.50")),
        ("unit_cost", "0900", 900),
    ],
)
def test_an_amount_is_a_number_however_it_arrives_so_that_it_can_be_withheld(field, value, expected):
    assert read(field, value, "text") == expected


@pytest.mark.parametrize(
    ("field", "value", "expected"),
    [
        ("zip", 22903, "22903"),
        ("serial", "123456", "123456"),
        ("permit_no", 7.0, "7"),
        ("extra", "007", "007"),
    ],
)
def test_ids_and_padded_digits_are_text(field, value, expected):
    assert read(field, value) == expected


def test_digits_in_a_public_records_text_column_stay_text():
    assert read("zone", "5", "text", scope="property:read") == "5"


def test_a_declared_type_outranks_the_name():
    assert read("extra", "1200", declared="text") == "1200"
    assert read("lot", "1200", declared="number") == 1200


def test_a_date_that_could_be_read_either_way_stays_as_written_until_the_file_says():
    assert read("issued", "04/03/2013") == "04/03/2013"
    assert read("issued", "04/03/2013", dates="day-first") == "2013-03-04"
    assert read("issued", "10/18/2012") == "2012-10-18"


def test_a_moment_is_given_in_the_sites_time_zone():
    evening = datetime(2024, 2, 1, 0, 0, tzinfo=UTC)
    assert read("seen", evening, "date", zone=ZoneInfo("America/Chicago")) == "2024-01-31T18:00:00-06:00"


@pytest.mark.parametrize("value", [None, "", "  ", float("nan"), Decimal("Infinity"), b"bytes", [], {}])
def test_what_holds_nothing_is_left_out(value):
    assert read("extra", value) is None


def test_a_number_too_large_to_mean_anything_does_not_stall_the_server():
    assert read("extra", Decimal("1E+999999999")) is None
