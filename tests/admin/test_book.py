import json
import shutil
from contextlib import chdir

import pytest

from builderhelp.testing import CommandFailed, ScratchSite

MARKUP = "<script>document.title='ran'</script><img src=x>{{ 7 * 7 }}"
LONG_NOTE = "Every word of a very long note is kept. " * 400


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("book") / "site") as site:
        site.write("builderhelp.toml", 'name = "Oak & <Elm>"')
        homes = [
            {"parcel": n, "address": f"{n} Peña Rd", "year_built": 1940, "value": 1318500} for n in (1, 2)
        ]
        site.add_rows("property", homes, "--scope=property:read")
        permits = [{"parcel": "1", "number": f"P-{n}", "work": "Work " * 20} for n in range(400)]
        permits += [{"parcel": "1", "number": "x" * 300, "work": text} for text in (MARKUP, LONG_NOTE)]
        site.add_rows("permits", permits, "--scope=permits:read")
        orders = [
            {"parcel": "1", "who": who, "date": "2025-03-04", "price": price, "cost": "777.77"}
            for who, price in (("ann", "1200.5"), ("ann", "0.1"), ("bob", "5555"))
        ]
        site.add_rows(
            "change_orders", orders, "--customer=who", "--scope=selections:read", "--label=price=price"
        )
        path = "sources/change_orders.toml"
        site.write(path, f'sums = ["price", "cost"]\n{(site.folder / path).read_text()}')
        site.add_rows("flood", [{"parcel": "9", "zone": "X"}], "--scope=property:read", jurisdiction="far")
        site.run("customer", "add", "ann", "--name", "Ann Lee")
        site.run("customer", "link", "ann", "test:1")
        site.add_customer("bob", "test:2")
        yield site


@pytest.fixture(scope="module")
def book(home):
    with chdir(home.folder.parent):
        name = home.run("packet", "1", "--for", "ann").strip()
    assert name == "handover-test-1-ann.html"
    return home.folder.parent / name


def test_the_book_has_all_that_the_customer_may_see_and_no_more(book):
    page = book.read_text(encoding="utf-8")
    for expected in (
        "<h1>1 Peña Rd</h1>",
        "Ann Lee",
        "Mar 4, 2025",
        "1,200.50",
        "1,200.60",
        ">1940<",
        "1,318,500",
    ):
        assert expected in page
    assert all(f">P-{n}<" in page for n in range(400)) and LONG_NOTE.strip() in page
    assert "No source covers this parcel for: Flood zone." in page
    for private in ("777.77", "5,555", "2 Peña"):
        assert private not in page


def test_text_stays_text(book):
    page = book.read_text(encoding="utf-8")
    assert "<script" not in page and "<img" not in page and "<Elm>" not in page
    assert "&lt;script&gt;" in page and "{{ 7 * 7 }}" in page


def test_a_book_and_a_refusal_are_both_audited(home, book, tmp_path):
    home.run("grant", "add", "--subject=operator", "--customer", "bob")
    with pytest.raises(CommandFailed, match='ann does not hold "test:2"'):
        home.run("packet", "test:2", "--for", "ann", "-o", tmp_path / "book.html")
    assert not (tmp_path / "book.html").exists()
    trail = json.loads(home.run("audit", "--customer", "ann", "--json"))
    made = {(*one["parcels"], one["decision"]) for one in trail if one["name"] == "packet"}
    assert made == {("test:1", "allowed"), ("test:2", "denied")}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (("--for", "nobody"), 'No customer "nobody"'),
        (("--for", "ann", "--role", "finance"), "not a role for customers"),
    ],
)
def test_a_book_is_only_for_a_customer(home, options, message):
    with pytest.raises(CommandFailed, match=message):
        home.run("packet", "1", *options, "-o", "-")


def test_an_outage_is_not_printed_as_no_records(site):
    site.add_customer("ann", "test:1")
    site.write(
        "sources/documents.toml",
        'driver = "documents"\nfolder = "gone"\nscope = "documents:read"\nfull_ids = true',
    )
    page = site.run("packet", "test:1", "--for", "ann", "-o", "-")
    assert "This book is incomplete" in page and "Records may be missing here" in page
    site.write("sources/documents.toml", "driver = ")
    with pytest.raises(CommandFailed, match=r"sources/documents\.toml"):
        site.run("packet", "test:1", "--for", "ann", "-o", "-")


@pytest.mark.slow
def test_in_a_browser_it_stands_alone_and_fits_the_paper(book):
    from playwright.sync_api import sync_playwright

    chromium = shutil.which("chromium") or pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page(
            viewport={"width": 680, "height": 980}
        )
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(book.as_uri())
        page.emulate_media(media="print")
        assert (fetched, page.title()) == ([book.as_uri()], "Owner's book: 1 Peña Rd")
        assert MARKUP in page.inner_text("main")
        assert page.evaluate("document.documentElement.scrollWidth") <= 680
        assert page.pdf(format="A4").count(b"/Type /Page\n") > 5
