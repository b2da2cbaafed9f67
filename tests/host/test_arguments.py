import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from builderhelp.host import HostError
from builderhelp.host.arguments import parse_arguments
from tests.host.sdk_server import tool

TOOL = tool(
    "find",
    parcel_id={"type": "string"},
    note={"anyOf": [{"type": "string"}, {"type": "null"}]},
    key={"type": ["integer", "string"]},
    limit={"anyOf": [{"type": "integer"}, {"type": "null"}]},
    price={"type": "number"},
    done={"type": "boolean"},
    sections={"type": "array", "items": {"type": "string"}},
    years={"anyOf": [{"type": "array", "items": {"type": "integer"}}, {"type": "null"}]},
    where={"type": "object"},
    level={"$ref": "#/$defs/Level"},
    loop={"$ref": "#/$defs/Loop"},
    anything=True,
)
TOOL.input_schema["$defs"] = {"Level": {"enum": [1, 2]}, "Loop": {"$ref": "#/$defs/Loop"}}


@pytest.mark.parametrize(
    ("pair", "value"),
    [
        ("parcel_id=010006000", "010006000"),
        ("parcel_id=1e5", "1e5"),
        ("note=null", "null"),
        ("note:=null", None),
        ("note=a=b", "a=b"),
        ("key=12", "12"),
        ("limit=12", 12),
        ("limit=null", None),
        ("price=1.5", 1.5),
        ("price=9007199254740993", 9007199254740993),
        ("done=False", False),
        ("done=yes", True),
        ("sections=permits", ["permits"]),
        ("sections=010, 020", ["010", "020"]),
        ('sections=["a,b"]', ["a,b"]),
        ("sections=", []),
        ("years=2025,2026", [2025, 2026]),
        ('where={"a": 1}', {"a": 1}),
        ("level=2", 2),
        ("loop=007", "007"),
        ("anything=007", "007"),
    ],
)
def test_a_value_takes_the_type_its_schema_gives(pair, value):
    (parsed,) = parse_arguments(TOOL, [pair]).values()
    assert (parsed, type(parsed)) == (value, type(value))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text())
def test_any_text_stays_text(text):
    assert parse_arguments(TOOL, [f"parcel_id={text}"]) == {"parcel_id": text}


def test_a_list_may_be_given_in_parts():
    assert parse_arguments(TOOL, ["sections=a", "sections=b,c"]) == {"sections": ["a", "b", "c"]}


@pytest.mark.parametrize(
    ("pairs", "message"),
    [
        (["010006000"], "is not NAME=VALUE"),
        (["parcelid=1"], 'Did you mean "parcel_id"'),
        (["limit=1.5"], "limit takes a whole number or null"),
        (["price=NaN"], "price takes a number"),
        (["done=maybe"], "done takes true or false"),
        (["years=2025,soon"], 'years takes a whole number, not "soon"'),
        (["note:=text"], "note: JSON is malformed"),
        (["note=a", "note=b"], "note is given twice"),
    ],
)
def test_a_bad_argument_is_named(pairs, message):
    with pytest.raises(HostError, match=message):
        parse_arguments(TOOL, pairs)
