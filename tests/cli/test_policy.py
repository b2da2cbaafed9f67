import json

import pytest

from builderhelp.testing import CommandFailed
from tests.access.street import laid_out

BOYD = 'role = "homeowner"\ncustomers = ["boyd"]\n'


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    with laid_out(tmp_path_factory) as site:
        site.write("builderhelp.toml", '[tools.get_equipment]\ncustomers = ["boyd"]')
        yield site


@pytest.fixture
def run_case(street):
    def run(text):
        street.write(
            "policies/ours.toml",
            f'[[cases]]\nrole = "admin"\nlabel = "cost"\nexpect = "allow"\n\n[[cases]]\n{text}',
        )
        return street.run("policy", "test")

    yield run
    (street.folder / "policies/ours.toml").unlink()


def explained(site, *options):
    return json.loads(site.run("policy", "explain", "--json", *options))


def named(items, name):
    return next(item for item in items if item["name"] == name)


def test_the_default_cases_pass_on_a_new_site_and_notice_a_widened_role(site):
    assert json.loads(site.run("policy", "test", "--json"))["passed"] > 20
    roles = site.folder / "policies/roles.toml"
    roles.write_text(roles.read_text().replace('labels = ["price"]', 'labels = ["price", "cost"]'))
    with pytest.raises(CommandFailed, match=r"cases.toml:\d+: A lender does not read costs: expected deny"):
        site.run("policy", "test")


@pytest.mark.parametrize(
    ("case", "verdict"),
    [
        (BOYD + 'tool = "get_draws"\nparcel = "101"', "allow"),
        (BOYD + 'tool = "get_draws"\nparcel = "103"', "deny"),
        (BOYD + 'tool = "get_draws"\ntoken_scopes = ["permits:read"]', "deny"),
        (BOYD + 'section = "draws"\nfield = "Paid"', "allow"),
        (BOYD + 'section = "draws"\nfield = "margin"', "deny"),
        (BOYD + 'section = "draws"\nparcel = "101"\nrow_of = "earlier owner"', "deny"),
        (BOYD + 'section = "equipment"\nparcel = "101"\nrow_of = "earlier owner"\nfield = "item"', "allow"),
        (BOYD + 'section = "equipment"\nrow_of = "earlier owner"\nfield = "paid"', "deny"),
        ('role = "homeowner"\ncustomers = ["cole"]\ntool = "get_equipment"', "deny"),
        ('role = "homeowner"\ncustomers = ["boyd", "cole"]\ntool = "get_equipment"\nparcel = "103"', "deny"),
        ('role = "homeowner"\ncustomers = ["ames"]\nsection = "lots"\nparcel = "101"', "deny"),
        ('role = "homeowner"\nstanding = "former owner"\nsection = "draws"', "allow"),
        ('role = "homeowner"\nscope = "schedule:read"\nrow_of = "nobody"', "deny"),
    ],
)
def test_a_case_passes_with_its_verdict_and_fails_with_the_other(run_case, case, verdict):
    assert "cases passed" in run_case(f'{case}\nexpect = "{verdict}"')
    with pytest.raises(CommandFailed, match=r"ours.toml:6: case 2: expected"):
        run_case(f'{case}\nexpect = "{"deny" if verdict == "allow" else "allow"}"')


@pytest.mark.parametrize(
    ("slip", "error"),
    [
        ('lable = "cost"', ':9: Unknown key "lable". Did you mean "label"'),
        ('label = "cots"', ':9: No label "cots"'),
        ('scope = "finance:raed"', ':9: No scope "finance:raed"'),
        ('tool = "get_drawz"', ':9: No tool "get_drawz"'),
        ('section = "draws"\nfield = "margn"', ':10: No field "margn"'),
        ('parcel = "test:999"', ':9: No parcel "test:999"'),
        ('label = "cost"\ncustomers = ["dunn"]', ':10: No customer "dunn"'),
        ("", ":6: Say what is asked for"),
    ],
)
def test_a_slip_in_a_case_is_an_error_at_its_line_and_no_denial(run_case, slip, error):
    with pytest.raises(CommandFailed, match=f"policies/ours.toml{error}"):
        run_case(f'role = "lender"\nexpect = "deny"\n{slip}')


@pytest.mark.parametrize("line", ['scopes = ["permit:read"]', 'labels = ["costs"]', "lables = []"])
def test_a_slip_in_a_role_is_an_error_at_its_line(site, line):
    site.write("policies/ours.toml", f'[roles.realtor]\nreach = "granted"\n{line}')
    with pytest.raises(CommandFailed, match=r"policies/ours.toml:3: .*Did you mean"):
        site.run("policy", "test")


@pytest.mark.parametrize(
    "who", [("homeowner", "boyd"), ("homeowner", "ames"), ("lender", "boyd"), ("office",)]
)
def test_an_explanation_agrees_with_what_is_served(street, who):
    found = explained(street, f"--role={who[0]}", *(f"--customer={one}" for one in who[1:]), "--parcel=101")
    agent = street.agent(*who)
    assert {tool["name"] for tool in found["tools"] if tool["shown"]} == agent.tools().keys()
    served = agent.call("get_owner_packet", parcel_id="101")["sections"]
    assert {section["name"] for section in found["sections"] if section["shown"]} == served.keys()
    for name in served.keys() & {"lots", "draws", "equipment"}:
        shown = [
            {field["name"] for field in group["fields"] if field["shown"]}
            for group in named(found["sections"], name)["sources"][0]["rows"]
            for _ in range(group["count"] * group["shown"])
        ]
        assert shown == [set(row) for row in served[name]["rows"]]


def test_each_hidden_thing_comes_with_its_reason(street):
    text = " ".join(
        street.run("policy", "explain", "--role=homeowner", "--customer=boyd", "--parcel=101").split()
    )
    for line in (
        "allow test:101 it is linked to boyd, and ames held it earlier",
        "deny 1 row of ames the row is another customer's",
        'deny field margin it is labelled "cost"',
        'deny field paid it is labelled "price", which does not pass on',
    ):
        assert line in text


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        (["--role=office", "--tool=get_draws"], "the role does not hold the scope finance:read"),
        (["--role=finance", "--scope=permits:read", "--tool=get_draws"], "but the token does not"),
        (["--role=homeowner", "--customer=cole", "--tool=get_equipment"], "other customers only"),
        (["--role=homeowner", "--customer=cole", "--parcel=101", "--section=lots"], "no grant opens it"),
        (["--role=lender", "--customer=cole", "--field=deed_name"], '"personal", which is withheld'),
        (["--role=lender", "--customer=cole", "--packet-of=boyd", "--section=lots"], "not a customer of the"),
    ],
)
def test_one_thing_can_be_asked_about(street, options, reason):
    text = street.run("policy", "explain", *options)
    assert reason in text and "find_parcels" not in text


def test_explain_names_a_slip(street):
    with pytest.raises(CommandFailed, match='Did you mean "get_draws"'):
        street.run("policy", "explain", "--role=office", "--tool=get_draw")
