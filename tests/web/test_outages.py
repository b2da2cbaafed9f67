import sqlite3

import pytest
from sqlalchemy import exc

from tests.oauth.flows import App, Person, error_of, records_of, register

FAULTS = [
    ConnectionRefusedError(),
    sqlite3.OperationalError("disk I/O error"),
    exc.OperationalError("SELECT 1", None, Exception("database is locked")),
    exc.TimeoutError("no free connection"),
]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: type(fault).__module__)
def test_an_outage_says_to_try_again_and_signs_no_one_out(served, monkeypatch, fault):
    person, app = Person(served, "admin", ()), App(served)
    tokens = app.connect(person)
    operator = {"authorization": f"Bearer {served.token('admin')}"}

    def fail(*_):
        raise fault

    with monkeypatch.context() as outage:
        for method in ("reading", "writing", "few"):
            outage.setattr(records_of(served), method, fail)
        pages = [person.get(url) for url in ("/sign-in", "/account", "/admin", app.url(), person.invitation)]
        programs = [
            app.refresh(tokens),
            app.post("/oauth/revoke", token=tokens["refresh_token"]),
            register(served),
            served.http.get(f"{served.url}/oauth/keys"),
        ]
        metrics = served.http.get(f"{served.url}/metrics", headers=operator)
    for answer in (*pages, *programs, metrics):
        assert (answer.status_code, "retry-after" in answer.headers) == (503, True), answer.url
    for page in pages:
        assert "cannot be reached" in page.text
        assert page.headers["x-frame-options"] == "DENY"
    for answer in programs:
        assert error_of(answer) == (503, "temporarily_unavailable")
        assert answer.headers["access-control-allow-origin"] == "*"
    assert person.is_signed_in()
    assert app.refresh(tokens).status_code == 200
