"""What is counted, and what is not known, where a query reaches into other sections."""

import json

import pytest

from builderhelp.testing import ScratchSite
from tests.plugins.query.conftest import table


@pytest.fixture(scope="module")
def town(tmp_path_factory):
    """Ann and Al hold test:1. Bob sold test:3 to Cyd, and holds test:2. Only `job` serves the west."""
    with ScratchSite(tmp_path_factory.mktemp("town") / "site") as site:
        heading = "parcel|community|base"
        jobs = table(heading, "1|Elm|100", "2|Elm|200", "2|ELM|0", "3|Oak|400", "04|Ash|1", "4|Ash|2")
        site.add_rows("job", jobs, "--scope=property:read")
        site.add_rows("job", table(heading, "1|West|7"), jurisdiction="west")
        orders = table(
            "parcel|status|price|signed",
            "1|Approved|10|2026-03-01 14:30",
            "1|Rejected|5000|2026-03-01 18:30",
            "2|Approved|20|2026-03-02",
        )
        site.add_rows("orders", orders, "--scope=permits:read", "--type=signed=date")
        homes = {
            "ann": ["test:1"],
            "al": ["test:1"],
            "bob": ["test:2", "test:3"],
            "wes": ["test:4", "west:1"],
        }
        for customer, parcels in (homes | {"cyd": [], "dee": []}).items():
            site.add_customer(customer, *parcels)
        site.run("customer", "sale", "test:3", "--to=cyd", "--on=2020-01-01")
        site.run("customer", "link", "ann", "test:04")
        file = site.write("loans.csv", "buyer,amount\nann,100\nal,5\nbob,1000\ncyd,30\ndee,2\n")
        options = ["--customer=buyer", "--scope=finance:read", "--label=amount=price"]
        site.run("import", file, "--as=loans", *options)
        site.office = site.agent("admin")
        yield site


def query(agent, section, **arguments):
    return agent.call("query_records", section=section, **arguments)


def test_a_buyer_with_two_homes_and_a_home_with_two_buyers_are_totalled_once(town):
    assert query(town.office, "job", select=["sum(loans.amount)"])["rows"] == [[1135]]
    assert query(town.office, "loans", select=["sum(job.base)", "count(distinct parcel_id)"])["rows"] == [
        [701, 4]
    ]


def test_a_customers_rows_begin_with_their_homes_and_can_be_asked_by_one(town):
    answer = query(town.office, "loans", where="parcel_id = '3' or parcel_id is null")
    assert answer["columns"][:2] == ["parcel_id", "customer_id"]
    assert [row[:2] for row in answer["rows"]] == [
        [["test:2", "test:3"], "bob"],
        ["test:3", "cyd"],
        [None, "dee"],
    ]
    by_home = query(town.office, "loans", where="amount < 50", group_by=["parcel_id"])
    assert by_home["rows"] == [["test:1", 1], ["test:3", 1], [None, 1]]


def test_a_customers_rows_name_no_home_or_buyer_out_of_reach(town):
    al = town.agent("homeowner", "al")
    assert query(al, "loans", select=["amount"])["rows"] == [["test:1", 5]]
    assert query(al, "job", select=["loans.customer_id"])["rows"] == [["test:1", "al"]]


def test_the_audit_trail_has_both_the_home_and_the_buyer_of_a_joined_row(town):
    clerk = town.agent("admin", subject="clerk")
    query(clerk, "loans", where="amount = 1000")
    query(clerk, "job", where="community = 'Oak'", select=["loans.amount"])
    query(clerk, "job", where="community = 'Oak'")
    trail = json.loads(town.run("audit", "--subject=clerk", "--json"))[::-1]
    assert [(one["parcels"], one["customers"]) for one in trail] == [
        (["test:2", "test:3"], ["bob"]),
        (["test:3"], ["cyd"]),
        (["test:3"], []),
    ]


def test_a_total_of_rows_that_the_filter_seems_to_pick_but_does_not_is_refused(town):
    total = {"section": "job", "select": ["sum(orders.price)"]}
    refusal = town.office.error("query_records", where="orders.status = 'Approved'", **total)
    assert 'ask section "orders"' in refusal
    meant = town.office.call("query_records", where="exists(orders where status = 'Approved')", **total)
    assert meant["rows"] == [[5030]]
    of_one_row = query(town.office, "orders", where="job.base = 100", select=["sum(job.base)"])
    assert of_one_row["rows"] == [[100]]


def test_rows_of_another_section_that_differ_only_in_case_agree(town):
    assert query(town.office, "orders", group_by=["job.community"], select=["sum(price)"])["rows"] == [
        ["Elm", 5030]
    ]


def test_coalesce_fills_in_for_a_parcel_with_no_row_in_the_other_section(town):
    where = "community in ('Oak', 'Ash')"
    assert query(town.office, "job", where=where, select=["sum(base + coalesce(orders.price, 0))"])[
        "rows"
    ] == [[403]]


def test_dates_are_grouped_by_day(town):
    assert query(town.office, "orders", group_by=["signed"])["rows"] == [["2026-03-01", 2], ["2026-03-02", 1]]
    assert query(town.office, "orders", select=["count(distinct signed)"])["rows"] == [[2]]


def test_an_id_without_quotes_keeps_its_zeros(town):
    assert query(town.office, "job", where="parcel_id = 04", select=["base"])["rows"] == [["test:04", 1]]


def test_a_count_where_no_source_serves_is_not_zero(town):
    where = "community in ('Oak', 'West')"
    answer = query(town.office, "job", where=where, group_by=["parcel_id"], select=["count(orders.price)"])
    assert answer["rows"] == [["test:3", 0], ["west:1", None]]


def test_a_parcel_is_left_out_once(town):
    answer = query(town.office, "job", select=["orders.status"], order_by=["orders.price"])
    assert answer["left_out"] == {"parcels": {"orders": 1}}


@pytest.mark.parametrize(
    ("section", "where"),
    [("orders", "job.community = 'West'"), ("job", "community = 'West' and exists(orders)")],
)
def test_a_question_about_homes_that_no_source_serves_is_unavailable(town, section, where):
    answer = query(town.office, section, where=where)
    assert (answer["status"], answer["left_out"]) == ("unavailable", {"parcels": {"orders": 1}})


def test_a_caller_with_a_home_that_no_source_serves_is_not_told_empty(town):
    assert query(town.agent("homeowner", "wes"), "orders")["status"] == "unavailable"


def test_a_hint_has_the_values_of_homes_that_lack_the_other_section(town):
    answer = query(town.office, "job", where="community = 'Oak' and exists(orders)")
    assert (answer["status"], answer["values"]["community"]["Oak"]) == ("no_match", 1)


def test_a_join_on_words_shows_what_they_are_and_an_uncovered_home_is_named(town):
    found = query(town.office, "job", where="not exists(orders where status = this.community)")
    assert "Approved" in found["values"]["orders.status"] and "west:1" in found["reason"]


def test_a_small_share_keeps_its_digits(town):
    found = query(town.office, "orders", where="price = 10", select=["price / 2625 * 100"])
    assert found["rows"][0][1] == pytest.approx(0.380952, abs=1e-6)
