import html
import re

import pytest

from builderhelp.api.hooks import CallRecord
from builderhelp.store.activity import audit
from builderhelp.web.admin import audit_search


@pytest.fixture(scope="module", autouse=True)
def trail(office):
    async def write():
        opened = office.server.app.worker.site
        now = opened.services.clock()
        for batch in range(60):
            records = [
                CallRecord(now + at, "olga", "c", "office", "tools/call", f"call{at}", [], [], "allowed", "")
                for at in range(3 * batch, 3 * batch + 3)
            ]
            await audit.append(opened.store.activity, records)

    office.server.run(write())


def every_page(admin, query):
    while query:
        page = admin.get("/admin/audit" + html.unescape(query))
        yield page.text
        query = (re.findall(r'class="more"><a href="([^"]+)"', page.text) or [None])[0]


@pytest.mark.parametrize("seconds", [60, 0])
def test_pages_hold_every_record_once_even_when_time_runs_out(admin, monkeypatch, seconds):
    monkeypatch.setattr(audit_search, "SEARCH_SECONDS", seconds)
    monkeypatch.setattr(audit, "_BATCHES_A_SCAN", 7)
    pages = list(every_page(admin, "?subject=olga"))
    assert re.findall(r">call(\d+)", "".join(pages)) == [str(at) for at in reversed(range(180))]
    assert ("Search further back" in pages[0]) == (seconds == 0)


def test_an_unfinished_search_never_says_that_nothing_matches(admin, monkeypatch):
    monkeypatch.setattr(audit_search, "SEARCH_SECONDS", 0)
    monkeypatch.setattr(audit, "_BATCHES_A_SCAN", 7)
    *unfinished, last = every_page(admin, "?subject=nobody")
    assert unfinished and not any("call matches" in page for page in unfinished) and "call matches" in last


def test_a_bad_date_is_named_and_kept(admin):
    page = admin.get("/admin/audit", since="yesterday")
    assert page.status_code == 422 and admin.value_of(page, "since") == "yesterday"
