import pytest

from builderhelp.testing import CommandFailed, ScratchSite
from tests.access.street import laid_out


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    with laid_out(tmp_path_factory) as site:
        yield site


def test_it_prints_the_token_and_nothing_else(street):
    (token,) = street.run("token", "--role=office").split()
    assert "get_lots" in street.agent_with(token).tools()


def test_a_scope_narrows_it_and_the_refusal_names_what_it_lacks(street):
    narrow = street.agent("finance", scopes=["property:read"])
    assert "get_draws" not in narrow.tools()
    refused = narrow.post("tools/call", name="get_draws", arguments={"parcel_id": "101"})
    assert refused.status_code == 403 and "finance:read" in refused.headers["WWW-Authenticate"]


def test_a_customer_holds_even_an_admins_token_to_them(street):
    assert "No parcel" in street.agent("admin", "cole").error("get_lots", parcel_id="101")


def test_it_is_worth_nothing_on_another_site(street, tmp_path):
    with ScratchSite(tmp_path / "other") as other:
        assert street.agent_with(other.token("admin")).post("tools/list").status_code == 401


@pytest.mark.parametrize(
    ("options", "error"),
    [
        (["--role=ofice"], 'Did you mean "office"'),
        (["--role=office", "--scope=finance:read"], "does not hold"),
        (["--role=homeowner"], "would reach nothing"),
        (["--role=homeowner", "--customer=dunn"], 'No customer "dunn"'),
        (["--role=office", "--expires=8"], "not a length of time"),
        (["--role=office", "--subject=a\nb"], "printable"),
    ],
)
def test_a_slip_makes_no_token(street, options, error):
    with pytest.raises(CommandFailed, match=error):
        street.run("token", *options)


def test_a_client_whose_id_is_a_long_address_can_be_revoked(site):
    assert "Revoked" in site.run("revoke", "--client", "https://agent.example/" + "a" * 700)
