import json
import re

from builderhelp.web.dashboard.page import PAGE_ROWS


def links_of(site, customer):
    return next(
        one["links"] for one in json.loads(site.run("customer", "list", "--json")) if one["id"] == customer
    )


def test_a_customer_is_added_linked_and_unlinked(office, admin):
    page = admin.post("/admin/customers", "add", customer="a/b &c", name="Cy Cole", parcel="test:7")
    assert "Cy Cole" in admin.text_of(page) and "Added the customer a/b &amp;c." in page.text
    admin.post(page.url, "link", parcel="test:7", until="2026-05-01")
    assert [(link["parcel"], link["until"]) for link in links_of(office, "a/b &c")] == [
        ("test:7", "2026-05-01")
    ]
    admin.post(page.url, "unlink", parcel="test:7")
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
    assert "which is earlier" in page.text and admin.value_of(page, "until") == "2019-01-01"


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
