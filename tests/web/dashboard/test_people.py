import re

BOYD = "/admin/customer?id=boyd"


def test_an_invitation_is_shown_once_and_never_audited(office, admin):
    page = admin.post(BOYD, "invite", person="Bo@Example.com", role="homeowner", customer="boyd")
    link = re.search(r'value="(http[^"]+/welcome/([^"]+))"', page.text)
    assert "bo@example.com" in office.http.get(link[1]).text
    assert link[2] not in admin.get(BOYD).text + office.run("audit", "--json")


def test_a_bad_invitation_names_the_fault_and_keeps_the_form(admin):
    page = admin.post("/admin/people", "invite", person="cy@example.com", role="office", customer="boyd")
    assert page.status_code == 422 and "reaches every customer" in page.text
    assert admin.value_of(page, "person") == "cy@example.com" and 'value="office" selected' in page.text


def test_an_admin_cannot_lock_themselves_out(admin):
    for action in ("disable", "reset"):
        assert "lock you out" in admin.post("/admin/people", action, person="ADA").text


def test_revoking_and_restoring(office, admin, sign_in):
    owner = sign_in(office, "di", "homeowner", "--customer=boyd")
    agent = office.agent("homeowner", "boyd", subject="di")
    assert "di revoked" in admin.text_of(admin.post(BOYD, "disable", person="di"))
    office.settle()
    assert (agent.post("tools/list").status_code, owner.get("/account").url.path) == (401, "/sign-in")
    assert "di invited" in admin.text_of(admin.post(BOYD, "enable", person="di"))
    assert "/welcome/" in admin.post(BOYD, "reset", person="di").text


def test_a_lender_gains_and_loses_one_customer(office, admin):
    office.run("user", "invite", "len", "--role=lender", "--customer=ames")
    for action, is_granted in (("grant", True), ("end_grant", False)):
        admin.post(BOYD, action, person="len")
        grants = office.run("grant", "list", "--subject=len")
        assert ("boyd" in grants, "ames" in grants) == (is_granted, True)


def test_a_scripts_tokens_are_ended(office, admin):
    agent = office.agent("office", subject="script")
    assert agent.tools()
    admin.post("/admin/people", "end_tokens", subject="script")
    office.settle()
    assert agent.post("tools/list").status_code == 401


def test_ending_tokens_finds_a_person_however_their_name_is_typed(office, admin, sign_in):
    person = sign_in(office, "Lee@Example.com", "office")
    admin.post("/admin/people", "end_tokens", subject="Lee@Example.com")
    assert person.get("/account").url.path == "/sign-in"
