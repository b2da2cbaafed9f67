"""A person's own page: the agents that they have connected."""

from collections.abc import Iterable

from litestar import get, post
from litestar.di import NamedDependency

from builderhelp.engine.catalog.snapshot import Snapshot
from builderhelp.oauth.accounts import connected_agents, disconnect
from builderhelp.server.addresses import MCP_PATH
from builderhelp.values.wording import written_day
from builderhelp.web.sign_in.visits import ACCOUNT_PATH, Page, Visit

_NOTICES = {"password": "Your password is set.", "disconnected": "Disconnected. Its access has ended."}


def in_plain_words(snapshot: Snapshot, scopes: Iterable[str]) -> dict[str, str]:
    """In the order of the policies, then those of the site's own sources."""
    order = {scope: (not meaning, place) for place, (scope, meaning) in enumerate(snapshot.scopes.items())}
    known = sorted(order.keys() & scopes, key=lambda scope: (not scope.endswith(":read"), order[scope]))
    return {scope: snapshot.scopes[scope] or _guessed(scope) for scope in known}


def _guessed(scope: str) -> str:
    topic, _, action = scope.replace("_", " ").rpartition(":")
    return f"{'See' if action == 'read' else action.capitalize()} {topic}".strip()


@get(["/", ACCOUNT_PATH])
async def account(visit: NamedDependency[Visit]) -> Page:
    person, snapshot = visit.require_person(), visit.site.snapshot

    agents = await connected_agents(visit.database, visit.now, person.name)
    return visit.page(
        "sign_in/templates/account.html",
        agents=[(agent, in_plain_words(snapshot, agent.scopes).values()) for agent in agents],
        day=lambda moment: written_day(snapshot.day_at(moment)),
        mcp_url=visit.base_url + MCP_PATH,
        notice=_NOTICES.get(visit.query.get("done", "")),
    )


@post(ACCOUNT_PATH + "/disconnect")
async def disconnect_agent(visit: NamedDependency[Visit]) -> Page:
    person = visit.require_person(ACCOUNT_PATH)
    await disconnect(visit.database, person.name, visit.form.get("client_id", ""), visit.now)
    await visit.authority.worker.catch_up()
    return visit.redirect(f"{ACCOUNT_PATH}?done=disconnected")


routes = [account, disconnect_agent]
