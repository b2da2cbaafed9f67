import html
import re

import pytest

from builderhelp.api.hooks import CallRecord
from builderhelp.store.activity import audit


@pytest.fixture(scope="module", autouse=True)
def trail(office):
    async def write():
        opened = office.server.app.worker.site
        now = opened.services.clock()
        for batch in range(180):
            records = [
                CallRecord(now + at, "olga", "c", "office", "tools/call", f"call{at}", [], [], "allowed", "")
                for at in [batch]
            ]
            await audit.append(opened.store.activity, records)

    office.server.run(write())


def every_page(admin, query):
    while query:
        page = admin.get("/admin/audit" + html.unescape(query).removeprefix("/admin/audit"))
        yield page.text
        query = (re.findall(r'class="more"><a href="([^"]+)"', page.text) or [None])[0]


@pytest.mark.parametrize("seconds", [60, 0])
def test_pages_hold_every_record_once_even_when_time_runs_out(office, limited, sign_in, seconds):
    admin = sign_in(limited(office, audit_search_seconds=seconds), f"ada{seconds}", "admin")
    pages = list(every_page(admin, "?subject=olga"))
    assert re.findall(r">call(\d+)", "".join(pages)) == [str(at) for at in reversed(range(180))]
    assert ("Search further back" in pages[0]) == (seconds == 0)


def test_an_unfinished_search_never_says_that_nothing_matches(office, limited, sign_in):
    admin = sign_in(limited(office, audit_search_seconds=0), "bea", "admin")
    *unfinished, last = every_page(admin, "?subject=nobody")
    assert unfinished and not any("call matches" in page for page in unfinished) and "call matches" in last


def test_a_bad_date_is_named_and_kept(admin):
    page = admin.get("/admin/audit", since="yesterday")
    assert page.status_code == 422 and admin.value_of(page, "since") == "yesterday"
