"""Active, deprecated, removed."""

from datetime import UTC, date, datetime, timedelta

import pytest

from builderhelp.access.calls import Audience
from builderhelp.api.errors import SiteError
from builderhelp.api.offers import Deprecation
from builderhelp.engine.catalog.entries import notice_for
from builderhelp.testing import ScratchSite
from tests.mcp.wire import DAY, complaint, says

REMOVED = 'The tool "get_draws" has been removed. Use get_ledger instead.'


def deprecated(site, since):
    notice = f"Deprecation({since!r}, 'get_ledger')"
    site.write("plugins/draws.py", says("get_draws", scope="finance:read", options=f"deprecated={notice}"))


def lasting(site, role):
    return site.agent_with(site.run("token", f"--role={role}", "--expires=400d").strip())


@pytest.mark.parametrize(
    ("since", "removal"), [(date(2026, 7, 28), date(2027, 7, 28)), (date(2028, 2, 29), date(2029, 2, 28))]
)
def test_removal_is_twelve_months_after_the_notice(since, removal):
    assert notice_for("old", Audience(None), Deprecation(since), early_removal=False).removal == removal


def test_earlier_removal_takes_the_operators_word():
    hasty = Deprecation(date(2026, 7, 28), removal=date(2027, 7, 27))
    with pytest.raises(
        SiteError, match=r"2027-07-28 or later, or set early_removal = true under \[tools.old\]"
    ):
        notice_for("old", Audience(None), hasty, early_removal=False)
    assert notice_for("old", Audience(None), hasty, early_removal=True).removal == hasty.removal


def test_tool_is_active_then_deprecated_then_removed(site):
    since = datetime.now(UTC).date() + timedelta(days=2)
    deprecated(site, since)
    finance, office = lasting(site, "finance"), lasting(site, "office")
    assert "_meta" not in finance.tools()["get_draws"]

    site.seconds_ahead = 2 * DAY
    tool = finance.tools()["get_draws"]
    notice = tool["_meta"]["builderhelp/deprecated"]
    assert (notice["since"], notice["replacement"]) == (str(since), "get_ledger")
    assert tool["description"].startswith(
        f"Deprecated, and to be removed on {notice['removal']}. Use get_ledger"
    )
    assert finance.call("get_draws") == "get_draws"

    site.seconds_ahead = 370 * DAY
    assert "get_draws" not in finance.tools()
    assert complaint(finance.post("tools/call", name="get_draws")) == REMOVED
    assert complaint(office.post("tools/call", name="get_draws")).startswith("Unknown tool")


def test_removed_tool_names_its_replacement_without_its_plugin_and_after_a_restart(tmp_path):
    with ScratchSite(tmp_path / "site") as site:
        deprecated(site, datetime.now(UTC).date())
        finance = site.agent("finance")
        (site.folder / "plugins/draws.py").unlink()
        site.settle()
        assert complaint(finance.post("tools/call", name="get_draws")) == REMOVED
    with ScratchSite(tmp_path / "site") as site:
        assert complaint(site.agent("finance").post("tools/call", name="get_draws")) == REMOVED
        assert complaint(site.agent("office").post("tools/call", name="get_draws")).startswith("Unknown tool")
        site.write("plugins/draws.py", says("get_draws", scope="finance:read"))
        assert "_meta" not in site.agent("finance").tools()["get_draws"]


def test_operator_retires_a_sources_tool_early(site):
    site.add_rows("draws", [{"parcel": "1", "draw": "first"}], "--scope=finance:read")
    finance, today = site.agent("finance"), datetime.now(UTC).date()
    dates = f"since = {today}, removal = {today}"
    notice = f'[tools.get_draws]\ndeprecated = {{ {dates}, replacement = "get_ledger" }}'
    site.write("builderhelp.toml", notice)
    assert "get_draws" in finance.tools()
    site.write("builderhelp.toml", f"{notice}\nearly_removal = true")
    assert complaint(finance.post("tools/call", name="get_draws")) == REMOVED
