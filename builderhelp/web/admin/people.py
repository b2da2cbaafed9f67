"""Who can sign in: invitations, connected agents and revocation."""

from collections import defaultdict

from msgspec import Struct

from builderhelp.access.reach import Grant
from builderhelp.api.errors import SiteError
from builderhelp.oauth import accounts
from builderhelp.oauth.accounts import ConnectedAgent
from builderhelp.store.auth.users import User, list_users
from builderhelp.store.records import directory
from builderhelp.web.admin.desk import PAGE_ROWS, Desk, Done, Page


class Person(Struct, frozen=True):
    name: str
    user: User | None  # None for a program, or for someone from an outside provider
    customers: list[str]
    accounts: list[ConnectedAgent]


async def people_of(desk: Desk, customer: str | None = None) -> list[Person]:
    """Everyone, or those who may act for one customer."""
    database, now = desk.site.store.records, desk.now
    users = {user.name: user for user in await list_users(database)}
    granted: defaultdict[str, list[str]] = defaultdict(list)
    for grant in await directory.list_grants(database):
        if grant.customer is not None and grant.is_live(now):
            granted[grant.subject].append(grant.customer)
    connected: defaultdict[str, list[ConnectedAgent]] = defaultdict(list)
    for agent in await accounts.connected_agents(database, now):
        connected[agent.subject].append(agent)
    return [
        Person(name, users.get(name), granted[name], connected[name])
        for name in sorted({*users, *granted})
        if customer is None or customer in granted[name]
    ]


async def show(desk: Desk) -> Page:
    text, after = desk.query.text("q"), desk.query.text("after")
    found = [one for one in await people_of(desk) if one.name > after and text.lower() in one.name.lower()]
    onward = {"q": text, "after": found[PAGE_ROWS - 1].name} if len(found) > PAGE_ROWS else None
    roles = sorted(desk.site.snapshot.roles)
    return Page("people.html", {"people": found[:PAGE_ROWS], "onward": onward, "roles": roles})


async def invite(desk: Desk) -> Done:
    site, form = desk.site, desk.form
    invitation = accounts.Invitation(form.text("person"), form.text("role"), tuple(form.all("customer")))
    [path] = await accounts.invite(site.store.records, site.snapshot.roles, [invitation], desk.now)
    name = accounts.user_name(invitation.name)
    desk.record("invite", f"{name} as {invitation.role}", customers=invitation.customers)
    days = accounts.INVITATION_SECONDS // 86400
    return Done(f"Send this link to {name}. It works once, within {days} days.", link=desk.base_url + path)


async def reset(desk: Desk) -> Done:
    name = _someone_else(desk)
    path = await accounts.reset(desk.site.store.records, name, desk.now)
    desk.record("new link", name)
    notice = f"{name} is signed out everywhere. Send them this link. It works once, within a day."
    return Done(notice, link=desk.base_url + path)


async def disable(desk: Desk) -> Done:
    name = _someone_else(desk)
    await accounts.disable(desk.site.store.records, name, desk.now)
    desk.record("revoke", name)
    return Done("Revoked. They cannot sign in, and their agents are cut off.")


async def enable(desk: Desk) -> Done:
    name = _someone_else(desk)
    await accounts.enable(desk.site.store.records, name, desk.now)
    desk.record("restore", name)
    return Done("Restored. They can sign in, and must connect their agents again.")


async def disconnect(desk: Desk) -> Done:
    name, client = desk.form.text("person"), desk.form.text("client")
    if not await accounts.disconnect(desk.site.store.records, name, client, desk.now):
        raise SiteError("That agent is no longer connected.")
    desk.record("disconnect", f"{client} of {name}")
    return Done("Disconnected the agent.")


async def end_tokens(desk: Desk) -> Done:
    subject = desk.form.text("subject")
    await accounts.end_tokens(desk.site.store.records, subject, desk.now)
    desk.record("end tokens", subject)
    return Done("Ended every token issued so far to that subject.")


async def end_grant(desk: Desk) -> Done:
    name, customer = desk.form.text("person"), desk.query.text("id")
    if not await directory.end_grants(desk.site.store.records, [Grant(name, customer)]):
        raise SiteError(f"{name} has no grant for {customer}.")
    desk.record("end grant", name, customers=[customer])
    return Done("They no longer act for this customer.")


async def grant(desk: Desk) -> Done:
    database, customer = desk.site.store.records, desk.query.text("id")
    user = await accounts.require_user(database, desk.form.text("person"))
    accounts.require_fit(desk.site.snapshot.roles, user.role, [customer])
    await directory.add_grants(database, [Grant(user.name, customer)])
    desk.record("grant", user.name, customers=[customer])
    return Done("They now act for this customer too.")


def _someone_else(desk: Desk) -> str:
    name = accounts.user_name(desk.form.text("person"))
    if name == desk.admin:
        raise SiteError("That would lock you out. Have another admin do it.")
    return name
