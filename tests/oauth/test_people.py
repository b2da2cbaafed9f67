import csv
import json

import pytest

from builderhelp.access.reach import Grant
from builderhelp.store.auth.users import find_user, save_password
from builderhelp.store.records.directory import end_grants
from builderhelp.testing import CommandFailed
from tests.oauth.flows import PASSWORD, App, Browser, Person, added_app, invite, parcels_of, status_of


def users(site):
    return {user["name"]: user for user in json.loads(site.run("user", "list", "--json"))}


@pytest.mark.parametrize(
    ("name", "role", "customers", "reason"),
    [
        ("pat", "homeownr", ["ames"], 'Did you mean "homeowner"'),
        ("pat", "homeowner", [], "would reach nothing"),
        ("pat", "homeowner", ["nobody"], "No customer"),
        ("pat", "office", ["ames"], "reaches every customer"),
        ("okta|123", "office", [], "email address"),
        ("=1+1", "office", [], "email address"),
    ],
)
def test_a_mistaken_invitation_is_refused(served, name, role, customers, reason):
    with pytest.raises(CommandFailed, match=reason):
        invite(served, role, customers, name)
    assert name not in users(served)


def test_inviting_a_name_again_cannot_take_over_its_account(served):
    name, _ = invite(served)
    with pytest.raises(CommandFailed, match="taken"):
        invite(served, "admin", (), name.upper())


def test_a_list_is_invited_whole_or_not_at_all_into_a_private_file(served, tmp_path):
    listed, out = tmp_path / "people.csv", tmp_path / "links.csv"
    rows = "Email,Role,Customer\nA@example.com,,ames\n"
    rows += "bank@example.com,lender,ames\nbank@example.com,lender,bell\n"
    command = ("user", "invite-list", listed, "--out", out, "--role=homeowner", "--url", served.url)
    listed.write_text(f"{rows}c@example.com,,nobody\n")
    with pytest.raises(CommandFailed, match=r"c@example\.com"):
        served.run(*command)
    assert "a@example.com" not in users(served)
    listed.write_text(rows)
    served.run(*command)
    assert out.stat().st_mode & 0o777 == 0o600
    assert users(served)["bank@example.com"]["customers"] == ["ames", "bell"]
    links = list(csv.DictReader(out.read_text().splitlines()))
    assert [row["email"] in served.http.get(row["link"]).text for row in links] == [True, True]


@pytest.mark.parametrize("command", [["disable"], ["reset"], ["remove"], ["role", "lender"]])
def test_changing_an_account_ends_all_that_it_had(served, command):
    person, app = Person(served), App(served)
    tokens = app.connect(person)
    served.run("user", command[0], person.name, *command[1:])
    assert status_of(served, tokens["access_token"]) == 401
    assert app.refresh(tokens).status_code == 400
    assert not person.is_signed_in()
    assert person.get(person.invitation).status_code == 404


def test_a_password_works_until_disabled_or_reset(served):
    name, link = invite(served)

    def signs_in(password):
        return Browser(served).submit("/sign-in", name=name, password=password).status_code == 303

    Browser(served).submit(link, password=PASSWORD, again=PASSWORD)
    served.run("user", "disable", name)
    assert not signs_in(PASSWORD)
    served.run("user", "enable", name)
    assert signs_in(PASSWORD)
    link = served.run("user", "reset", name, "--url", served.url).strip()
    assert not signs_in(PASSWORD)
    Browser(served).submit(link, password="another good phrase", again="another good phrase")
    assert signs_in("another good phrase")


def test_a_removed_persons_grants_do_not_pass_to_a_namesake(served):
    name, _ = invite(served)
    served.run("user", "remove", name)
    invite(served, "homeowner", ["bell"], name)
    assert users(served)[name]["customers"] == ["bell"]


def test_an_ended_grant_takes_hold_on_a_token_already_issued(served):
    person = Person(served, "lender", ["ames", "bell"])
    token = App(served).connect(person)["access_token"]
    assert parcels_of(served, token) == ["test:1", "test:2"]
    served.server.run(end_grants(served.server.app.worker.site.store.records, [Grant(person.name, "ames")]))
    served.settle()
    assert parcels_of(served, token) == ["test:2"]


def test_an_operator_lists_and_disconnects_a_persons_agents(served):
    person, app = Person(served), App(served)
    tokens = app.connect(person, scope="property:read")
    app.connect(person, scope="permits:read")
    [agent] = json.loads(served.run("user", "agents", person.name, "--json"))
    assert (agent["client_id"], agent["scopes"]) == (app.id, ["permits:read", "property:read"])
    served.run("user", "disconnect", person.name, app.id)
    assert status_of(served, tokens["access_token"]) == 401
    assert json.loads(served.run("user", "agents", person.name, "--json")) == []


def test_a_change_of_password_under_way_cannot_undo_a_reset(served):
    name, run, database = invite(served)[0], served.server.run, served.server.app.worker.site.store.records
    assert run(save_password(database, run(find_user(database, name)), "first hash"))
    read_before = run(find_user(database, name))
    served.run("user", "reset", name)
    assert not run(save_password(database, read_before, "second hash"))
    assert users(served)[name]["status"] == "invited"


def test_an_invitation_does_not_inherit_the_grants_of_a_namesake_token(served):
    served.run("grant", "add", "--subject=kim", "--customer=bell")
    with pytest.raises(CommandFailed, match=r"already has grants: bell.*grant end"):
        invite(served, "homeowner", ["ames"], "Kim")
    invite(served, "lender", ["ames", "bell"], "Kim")
    assert users(served)["kim"]["customers"] == ["ames", "bell"]


@pytest.mark.parametrize("option", ["--subject", "--client"])
def test_an_added_client_is_revoked_by_its_name_too(served, option):
    app = added_app(served, "--role=office")
    token = app.post(grant_type="client_credentials").json()["access_token"]
    served.run("revoke", option, "Nightly report")
    assert status_of(served, token) == 401
