"""What a query means, and what a mistake in one is told."""

import json
import os
import random
import re

import pytest


def rows(agent, section, **arguments):
    return agent.call("query_records", section=section, **arguments)["rows"]


@pytest.mark.parametrize(
    ("where", "items"),
    [
        ("item = 'DECK' AND price <> 1200", ["Deck"]),
        ('item == "primary bath"', ["Primary bath"]),
        ("\"item\" ILIKE '%bath' or `Item` like 'f_nce'", ["Primary bath", "Fence"]),
        ("lower(item) contains 'BATH'", ["Primary bath"]),
        ("signed = '2026-03-01'", ["Primary bath"]),
        ("signed <= date '2026-03-01'", ["Primary bath"]),
        ("signed between today and today + 60", ["Fence"]),
        ("signed between current_date and now() + interval '2 months'", ["Fence"]),
        ("signed > today + interval '4' week and signed < today + 5 weeks", ["Fence"]),
        ("month(signed) = '2026-03' and year(signed) = 2026", ["Primary bath", "Deck"]),
        ("quarter(signed) = '2026-Q2'", ["Deck"]),
        ("done - signed > 15", ["Deck"]),
        ("price - cost > '$250'", ["Deck"]),
        ("done is null and price > -1", ["Deck"]),
        ("done = '' and not price > 0", ["Fence"]),
        ("coalesce(cost, 0) = 0", ["Fence"]),
        ("job.lot = 14", ["Deck", "Fence"]),
        ("job.lot < 10", ["Primary bath", "Deck"]),
        ("job.lot in (14, 'A') and done in ('', '2026-03-11') and not item = \"\"", ["Deck", "Fence"]),
        ("parcel_id in ('2', 'test:9')", ["Deck", "Fence"]),
        ("exists(select 1 from visits where result like 'pass%') and orders.item = 'deck'", ["Deck"]),
        ("not exists(orders where signed > this.signed)", ["Deck", "Fence"]),
    ],
)
def test_a_condition_may_be_written_with_sqls_habits(street, where, items):
    found = rows(street.office, "orders", where=where, select=["item"])
    assert sorted(item for _, item in found) == sorted(items)


def test_a_quote_inside_text_is_doubled(street):
    assert rows(street.office, "job", where="address contains 'o''neil'", select=["lot"]) == [["test:3", "A"]]


def test_sums_are_exact_and_count_the_odd_cells_that_they_skip(street):
    arguments = {
        "section": "orders",
        "select": ["sum(price)", "avg(price)", "count(*)"],
        "group_by": ["parcel_id"],
    }
    text = street.office.request("tools/call", name="query_records", arguments=arguments)["content"][0][
        "text"
    ]
    assert '[["test:1",0.3,0.15,2],["test:2",1200,1200,2]]' in text
    assert json.loads(text)["left_out"] == {"cells": {"price": 1}}


def test_groups_come_first_and_ignore_case(street):
    answer = street.office.call(
        "query_records",
        section="orders",
        select=["sum(price) as total", "job.community"],
        group_by=["job.community", "year(done)"],
        having="total > 0",
        order_by=["total desc"],
    )
    assert answer["columns"] == ["job.community", "year(done)", "total"]
    assert answer["rows"] == [["ELM", None, 1200], ["Elm", 2026, 0.3]]
    assert rows(street.office, "job", group_by=["community"], select=["Community", "COUNT(*)"]) == [
        ["Elm", 2],
        ["Oak", 1],
    ]


def test_another_sections_rows_are_totalled_once_however_many_rows_a_parcel_has(street):
    assert rows(street.office, "visits", select=["count(*)", "sum(orders.price)"]) == [[4, 1200.3]]


def test_a_field_of_another_section_is_a_list_only_where_its_rows_differ(street):
    assert rows(street.office, "job", select=["visits.kind", "visits.result"], order_by=["lot desc"]) == [
        ["test:3", None, None],
        ["test:2", "Frame", "FAIL"],
        ["test:1", "Frame", ["Failed", "Passed"]],
    ]


def test_a_miss_tells_what_the_field_holds_and_so_does_a_hit(street):
    miss = street.ann.call("query_records", section="orders", where="item = 'bath'")
    assert (miss["status"], miss["values"]) == ("no_match", {"item": {"Primary bath": 1, "Deck": 1}})
    hit = street.office.call("query_records", section="visits", where="result = 'Failed'")
    assert hit["total"] == 1
    assert hit["values"] == {"result": {"Failed": 1, "FAIL": 1, "Passed": 1, "(empty)": 1}}
    joined = street.office.call("query_records", section="orders", where="job.community = 'Elm Park'")
    assert (joined["status"], list(joined["values"]["job.community"])) == ("no_match", ["Elm", "ELM", "Oak"])


def test_a_hint_finds_the_like_value_among_very_many(site):
    site.add_rows(
        "job",
        [{"parcel": f"{n}", "street": "Heron Way" if n == 9999 else f"Row {n}"} for n in range(8000, 10_000)],
    )
    answer = site.agent("admin").call("query_records", section="job", where="street = 'Heron'")
    assert next(iter(answer["values"]["street"].items())) == ("Heron Way", 1)
    assert sum(answer["values"]["street"].values()) == 2000


def test_only_a_caller_with_no_rows_is_told_empty(street):
    street.add_customer("cyd", "test:3")
    answer = street.agent("homeowner", "cyd").call("query_records", section="orders", where="item = 'Deck'")
    assert (answer["status"], answer.get("values")) == ("empty", None)


def test_a_parcel_out_of_reach_reads_as_one_that_does_not_exist(street):
    theirs, unknown = (
        json.dumps(street.ann.call("query_records", section="orders", where=f"parcel_id = 'test:{number}'"))
        for number in (2, 9)
    )
    assert re.sub(r'"as_of": "[^"]*"', "", theirs) == re.sub(r'"as_of": "[^"]*"', "", unknown).replace(
        ":9", ":2"
    )
    assert "No such parcel" in theirs


@pytest.mark.parametrize(
    ("arguments", "told"),
    [
        (
            {"where": "itme = 'Deck'"},
            'Did you mean "item"? There are: parcel, who, item, signed, done, price, parcel_id.',
        ),
        ({"where": "item = Deck"}, "Text goes in single quotes"),
        ({"where": "jobs.lot = 2"}, 'No section "jobs" here. Did you mean "job"?'),
        ({"where": "price > 'a lot'"}, "1200.50"),
        ({"where": "signed > 'March'"}, "'2026-03-01'"),
        ({"where": "signed > 2026-03-01"}, "'2026-03-01'"),
        ({"where": "month(signed) = 3"}, "'2026-03'"),
        ({"where": "price = null"}, "is null"),
        (
            {"where": "item = 'Deck' price > 1"},
            "at character 15, \"price\" cannot stand there: item = 'Deck' ▶price",
        ),
        ({"where": "item = 'Deck"}, "at character 8, a quote is never closed"),
        ({"where": "(price > 1"}, '")" is missing'),
        ({"where": "sum(price) > 1"}, "having"),
        ({"where": "item"}, "not a condition"),
        ({"where": "not " * 40 + "price > 1"}, "nested more than 30"),
        ({"where": "x" * 4001}, "4000"),
        ({"select": ["median(price)"]}, "avg(f)"),
        ({"select": ["sum(signed)"]}, "needs a number"),
        ({"select": ["item", "count(*)"], "group_by": ["who"]}, "Add it to group_by"),
        ({"order_by": ["price down"]}, "In order_by, at character 7"),
        ({"select": ["item" + " " * 290] * 30}, "8,000 characters"),
        (
            {"where": " * ".join(["(" + " * ".join("9" * 30 for _ in range(9)) + ")"] * 5) + " / 7 > 1"},
            "too large",
        ),
        ({"select": ["count(*) as a", "a + a as b", "b + b as c"]}, 'No field "a"'),
        ({"cursor": "abc"}, "start again"),
    ],
)
def test_a_mistake_is_told_how_to_mend_it(street, arguments, told):
    assert told in street.ann.error("query_records", section="orders", **arguments)


def test_every_optional_argument_takes_null(street):
    optional = dict.fromkeys(["where", "select", "group_by", "having", "order_by", "limit", "cursor"])
    assert len(rows(street.ann, "orders", **optional)) == 2
    assert (
        street.ann.call("list_todos", project_id=None, status=None, assignee=None, cursor=None)["todos"] == []
    )


WORDS = """
    item price signed done who cost parcel_id job.lot job.address this.item visits.result orders.price a . , ( ( ) ) * + - /
    = != < >= and or not between in like contains is null true exists( exists(job exists(visits where today 0 1 2.5 99999
    'Deck' '' '%' '2026-03-01' '9999-12-31' "item" "" ' " ` \\ \0 é ٣ ſ sum( count( avg( min( max( month( year( round( coalesce(
    distinct as desc interval 99999|years 1|day 999999999999999999999999999999 price*price lower( date nulls|last
"""  # noqa: E501, RUF001
VALID = [
    "price > 1",
    "item in ( 'Deck' , 'x' )",
    "exists( visits where kind = this.item )",
    "sum( price ) / count( * )",
]
VALID += [
    "signed between today - 1 and today + 1",
    "month( done )",
    "round( price / 3 , 2 ) as a desc",
    "min( job.lot ) > 1",
]


def test_any_text_gets_an_answer_or_an_error_that_is_meant(street):
    chance, words, answered = random.Random(0), [word.replace("|", " ") for word in WORDS.split()], 0

    def text():
        parts = chance.choice(VALID).split() if chance.random() < 0.8 else chance.choices(words, k=3)
        for _ in range(chance.randrange(3)):
            at = chance.randrange(len(parts))
            parts[at : at + chance.randrange(2)] = [chance.choice(words)]
        return " ".join(parts)

    for _ in range(int(os.environ.get("BUILDERHELP_FUZZ_INPUTS", 1500))):
        names = chance.sample(
            ["where", "select", "group_by", "having", "order_by"], chance.choice([1, 1, 1, 2])
        )
        arguments = {name: text() if name in ("where", "having") else [text()] for name in names}
        result = street.ann.request(
            "tools/call", name="query_records", arguments={"section": "orders", **arguments}
        )
        said = result["content"][0]["text"]
        assert "The site's log" not in said and "7001" not in said, arguments
        answered += not result["isError"]
    assert answered > 50
