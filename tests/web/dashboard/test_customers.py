import json
import re

import pytest

from builderhelp.web.dashboard.page import PAGE_ROWS


def links_of(site, customer):
    return next(
        one["links"] for one in json.loads(site.run("customer", "list", "--json")) if one["id"] == customer
    )


def test_a_customer_is_added_linked_and_unlinked(office, admin):
    page = admin.post("/admin/customers", "add", customer="a/b &c", name="Cy Cole", parcel="test:7")
    assert "Cy Cole" in admin.text_of(page) and "Added the customer a/b &amp;c." in page.text
    admin.do(page.url, "link", parcel="test:7", until="2026-05-01")
    assert [(link["parcel"], link["until"]) for link in links_of(office, "a/b &c")] == [
        ("test:7", "2026-05-01")
    ]
    admin.do(page.url, "unlink", parcel="test:7")
    assert links_of(office, "a/b &c") == []
    done = [one["name"] for one in json.loads(office.run("audit", "--customer=a/b &c", "--json"))]
    assert done == ["unlink parcel", "link parcel", "add customer"]


def test_a_refused_form_keeps_what_was_typed_and_changes_nothing(office, admin):
    page = admin.post("/admin/customers", "add", customer="dunn", name='Di "D" Dunn', parcel="nowhere")
    assert page.status_code == 422 and 'No parcel "nowhere"' in admin.text_of(page)
    assert [admin.value_of(page, name) for name in ("customer", "name", "parcel")] == [
        "dunn",
        'Di "D" Dunn',
        "nowhere",
    ]
    assert "dunn" not in office.run("customer", "list")
    page = admin.post("/admin/customer?id=boyd", "link", parcel="test:1", until="2019-01-01")
    assert "which is earlier" in page.text and 'name="until" value="2019-01-01"' in page.text


def test_adding_an_id_that_is_taken_does_not_give_its_holder_a_parcel(office, admin):
    page = admin.post("/admin/customers", "add", customer="ames", parcel="test:8")
    assert "already" in page.text and len(links_of(office, "ames")) == 1


def test_a_second_holder_is_pointed_out(admin):
    page = admin.post("/admin/customers", "add", customer="eve", parcel="test:1")
    assert "boyd also holds it" in admin.text_of(page)


def test_customers_are_searched_and_paged(office, admin):
    rows = "".join(f"m{number:03},Many 100%,test:m{number}\n" for number in range(PAGE_ROWS + 5))
    office.run("customer", "import", office.write("many.csv", "customer,name,parcel\n" + rows))
    first = admin.get("/admin/customers", q="many 100%")
    second = admin.get("/admin/customers", q="many 100%", after=re.search(r"after=(\w+)", first.text)[1])
    assert [page.text.count("Many 100%") for page in (first, second)] == [PAGE_ROWS, 5]
    assert "m007" in admin.get("/admin/customers", q="TEST:M7").text
    assert "No customer matches" in admin.get("/admin/customers", q="_").text


def test_a_links_end_date_is_cleared(office, admin):
    office.add_customer("flo")
    office.run("customer", "link", "flo", "test:30", "--from=2019-01-01", "--until=2020-01-01")
    asked = admin.press(admin.get("/admin/customer", id="flo"), "Save the dates", until="")
    assert "They hold the home from now on" in asked.text and links_of(office, "flo")[0]["until"]
    admin.agree(asked)
    assert [(link["since"], link["until"]) for link in links_of(office, "flo")] == [("2019-01-01", None)]


def test_unlinking_a_seller_says_first_what_the_buyer_loses(office, admin):
    office.add_rows(
        "cover",
        [{"parcel": "1", "customer": "ames", "item": "Roof"}],
        "--customer=customer",
        "--rows=inherited",
        "--scope=warranty:read",
    )
    asked = admin.press(admin.get("/admin/customer", id="ames"), "Unlink")
    assert re.search("boyd.* will no longer see what passed on from them: cover", admin.text_of(asked))
    assert len(links_of(office, "ames")) == 1


@pytest.mark.parametrize("typed", ["albemarle_county:419", "albemarle:0419", "Albemarle County:04-19"])
def test_a_parcel_like_one_that_the_site_has_is_asked_about(office, admin, typed):
    office.add_rows("lots", [{"parcel": "0419"}], "--scope=property:read", jurisdiction="Albemarle County")
    office.add_customer(id := typed.replace(":", " of "))
    asked = admin.press(admin.get("/admin/customer", id=id), "Link a home", parcel=typed)
    assert "Did you mean albemarle_county:0419?" in asked.text and links_of(office, id) == []
    admin.press(asked, "Use albemarle_county:0419")
    assert [link["parcel"] for link in links_of(office, id)] == ["albemarle_county:0419"]
    assert "Did you mean" not in admin.post(asked.url, "link", parcel="Albemarle County:0419").text


def test_a_customer_like_one_that_the_site_has_is_asked_about(office, admin):
    office.add_customer("okafor")
    asked = admin.post("/admin/customers", "add", customer="Okafor")
    assert "Is Okafor the same as okafor?" in asked.text and "Okafor" not in office.run("customer", "list")
    assert "Added the customer Okafor." in admin.agree(asked).text


def test_a_customer_is_exported_and_then_erased(office, admin):
    office.add_customer("gus", "test:40")
    office.add_rows(
        "tile",
        [{"parcel": "40", "customer": "gus", "tile": "Slate", "cost": "933"}],
        "--customer=customer",
        "--scope=selections:read",
    )
    copy = admin.get("/admin/customer/export", id="gus")
    assert (
        "attachment" in copy.headers["content-disposition"]
        and "Slate" in copy.text
        and '"cost"' not in copy.text
    )
    asked = admin.press(admin.get("/admin/customer", id="gus"), "Erase")
    assert "Rows of tile: 1" in asked.text and "gus" in office.run("customer", "list")
    assert "Erased the customer." in admin.agree(asked).text and "gus" not in office.run("customer", "list")
    assert "Rows of tile" not in admin.reload(asked).text
    assert "The last import" not in admin.get("/admin/source", name="tile").text
