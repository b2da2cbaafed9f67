"""A request that is under way when an account changes must not leave anything that outlives the change."""

import time

from builderhelp.oauth import guessing, people
from builderhelp.oauth.server import Server
from builderhelp.store.sign_in.users import find_user, save_password
from tests.oauth.flows import PASSWORD, App, Browser, Person, invite, records_of, status_of


def test_a_sign_in_under_way_does_not_outlive_a_change_of_password(served, monkeypatch):
    (name, link), database, matches = invite(served), records_of(served), guessing.password_matches
    Browser(served).submit(link, password=PASSWORD, again=PASSWORD)

    async def matches_while_it_changes(*arguments):
        await save_password(database, await find_user(database, name), "another hash")
        return await matches(*arguments)

    monkeypatch.setattr(guessing, "password_matches", matches_while_it_changes)
    browser = Browser(served)
    browser.submit("/sign-in", name=name, password=PASSWORD)
    assert not browser.is_signed_in()


def test_a_reset_that_waited_for_the_store_ends_what_was_made_meanwhile(served):
    asked_at = time.time()
    person, app = Person(served), App(served)
    tokens = app.connect(person)
    link = served.server.run(people.reset(records_of(served), person.name, asked_at))
    served.settle()
    assert not person.is_signed_in()
    assert (status_of(served, tokens["access_token"]), app.refresh(tokens).status_code) == (401, 400)
    assert person.get(link).status_code == 200


def test_a_consent_under_way_gives_no_code_after_a_reset(served, monkeypatch):
    person, app, decide = Person(served), App(served), Server.decide
    asked_at = time.time()

    async def decide_after_a_reset(*arguments):
        await people.reset(records_of(served), person.name, asked_at)
        return await decide(*arguments)

    monkeypatch.setattr(Server, "decide", decide_after_a_reset)
    assert "code" not in person.allow(app.url())


def test_setting_a_password_ends_the_persons_other_links(served):
    name, invitation = invite(served)
    link = served.run("user", "link", name, "--url", served.url).strip()
    Browser(served).submit(invitation, password=PASSWORD, again=PASSWORD)
    assert Browser(served).get(link).status_code == 404
