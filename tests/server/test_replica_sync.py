"""A notice waits until every worker serves the change."""

import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from builderhelp.engine.limits import Limits
from builderhelp.store.activity import workers
from builderhelp.testing import ScratchSite
from tests.mcp.wire import eventually, listening

CHANGE = "[tools.find_parcels]\ndeprecated = { since = 2000-01-01 }"


@pytest.fixture
def site(tmp_path, patience):
    with ScratchSite(tmp_path / "site", limits=Limits(notice_patience_seconds=patience)) as site:
        yield site


@pytest.fixture
def lagging(site):
    """Puts on the roll a worker that stays on today's catalog. Calling the result takes it off."""
    opened = site.server.app.worker.site
    site.server.run(
        workers.report(opened.store.activity, "other", opened.snapshot.digest, 10**9, time.time() + 600)
    )
    return lambda: site.server.run(workers.leave(opened.store.activity, "other", time.time()))


@pytest.mark.parametrize("patience", [600])
def test_notice_is_held_and_lists_are_not_cached_while_a_worker_lags(site, lagging):
    agent, listeners = site.agent("office"), site.server.app.worker.endpoint.listeners
    with listening(site, agent.token, toolsListChanged=True) as stream, ThreadPoolExecutor() as pool:
        notice = pool.submit(stream.next)
        site.write("builderhelp.toml", CHANGE)
        eventually(lambda: listeners.owes_notices and not listeners.workers_agree)
        ttl, was_told = agent.request("tools/list")["ttlMs"], notice.done()
        lagging()
        assert notice.result()["method"] == "notifications/tools/list_changed"
    assert (ttl, was_told) == (0, False)
    assert agent.request("tools/list")["ttlMs"] > 0


@pytest.mark.parametrize("patience", [0])
def test_listener_is_told_anyway_and_again_once_the_workers_agree(site, lagging):
    with listening(site, site.token("office"), toolsListChanged=True) as stream:
        site.write("builderhelp.toml", CHANGE)
        assert stream.next()["method"] == "notifications/tools/list_changed"
        lagging()
        assert stream.next()["method"] == "notifications/tools/list_changed"
