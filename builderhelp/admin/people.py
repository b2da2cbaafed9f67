"""The people who sign in: invitations, links, roles and their agents."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from builderhelp.access.reach import Grant
from builderhelp.access.roles import Role
from builderhelp.admin.operator import AT_A_TERMINAL, Done, Operator
from builderhelp.api.errors import SiteError, require_known
from builderhelp.oauth.accounts import (
    PASSWORD_LINK_PATH,
    SIGN_IN_LINK_PATH,
    USER_NAME,
    ConnectedAgent,
    connected_agents,
    disconnect,
    user_name,
)
from builderhelp.store.auth import users
from builderhelp.store.auth.clients import list_clients
from builderhelp.store.auth.sessions import issue_secrets
from builderhelp.store.auth.users import User
from builderhelp.store.backends.database import Database
from builderhelp.store.records.directory import add_grants, list_grants, require_customers
from builderhelp.values.wording import age

INVITATION_SECONDS = 7 * 86400
RESET_SECONDS = 86400
SIGN_IN_LINK_SECONDS = 3600


class Invitation(Struct, frozen=True):
    name: str
    role: str
    customers: tuple[str, ...] = ()


def require_fit(roles: Mapping[str, Role], role: str, customers: Sequence[str]) -> None:
    """Refuses an account that would reach more, or less, than its maker expects."""
    require_known("role", role, roles)
    if roles[role].reach == "all" and customers:
        raise SiteError(
            f'The role "{role}" reaches every customer, so naming some would not limit it. '
            'Leave them out, or choose a role whose reach is "granted".'
        )
    if roles[role].reach == "own" and not customers:
        raise SiteError(f'A "{role}" would reach nothing. Name their customer.')


async def require_user(database: Database, name: str) -> User:
    user = await users.find_user(database, user_name(name))
    if user is None:
        raise SiteError(f'No user "{name}". `builderhelp user list` shows them.')
    return user


class Person(Struct, frozen=True):
    name: str
    user: User | None  # None for a program, or for someone from an outside provider
    customers: list[str]
    agents: list[ConnectedAgent]


async def list_people(operator: Operator) -> list[Person]:
    """Everyone who can sign in, or who may act for a customer."""
    database, now = operator.records, operator.clock()
    accounts = {user.name: user for user in await users.list_users(database)}
    granted: defaultdict[str, list[str]] = defaultdict(list)
    for grant in await list_grants(database):
        if grant.customer is not None and grant.is_live(now):
            granted[grant.subject].append(grant.customer)
    connected: defaultdict[str, list[ConnectedAgent]] = defaultdict(list)
    for agent in await connected_agents(database, now):
        connected[agent.subject].append(agent)
    return [
        Person(name, accounts.get(name), granted[name], connected[name])
        for name in sorted({*accounts, *granted})
    ]


async def invite(
    operator: Operator, invitations: Sequence[Invitation], lifetime: float = INVITATION_SECONDS
) -> list[Done]:
    """Adds all of these people or none, and gives each one's link."""
    database, now, roles = operator.records, operator.clock(), (await operator.site()).snapshot.roles
    names = [user_name(one.name) for one in invitations]
    taken = {user.name for user in await users.list_users(database)}
    taken.update(client.id for client in await list_clients(database, now))
    times_listed = Counter(names)
    granted: defaultdict[str, list[Grant]] = defaultdict(list)
    for grant in await list_grants(database):
        if grant.is_live(now):
            granted[grant.subject].append(grant)
    for name, one in zip(names, invitations, strict=True):
        try:
            if not USER_NAME.fullmatch(name):
                raise SiteError("Give an email address, or a name of letters, digits and . _ - alone.")
            if name == AT_A_TERMINAL:
                raise SiteError("The audit trail gives that name to commands. Choose another.")
            if name in taken:
                raise SiteError("That name is taken. For a new link: builderhelp user reset NAME")
            if times_listed[name] > 1:
                raise SiteError("They are listed twice. List them once, with all of their customers.")
            if others := [g.customer or g.parcel for g in granted[name] if g.customer not in one.customers]:
                raise SiteError(
                    f"That name already has grants: {', '.join(map(str, others[:20]))}. Choose another name, "
                    "name those customers too, or first: builderhelp grant end --subject NAME --all"
                )
            require_fit(roles, one.role, one.customers)
            await require_customers(database, one.customers)
        except SiteError as error:
            raise SiteError(f"Cannot invite {one.name[:200]!r}. {error}") from None
    named = list(zip(names, invitations, strict=True))
    await users.add_users(database, [User(name, one.role, now) for name, one in named])
    await add_grants(database, [Grant(name, customer) for name, one in named for customer in one.customers])
    issued = await issue_secrets(database, "password link", names, now, lifetime)
    for name, one in named:
        await operator.record("invite", f"{name} as {one.role}", customers=one.customers)
    return [
        Done(
            f"Send this link to {name}. It works once, within {age(lifetime)}.",
            link=f"{PASSWORD_LINK_PATH}/{secret}",
        )
        for name, secret in zip(names, issued, strict=True)
    ]


async def reset_password(operator: Operator, name: str) -> Done:
    """Ends the password and all that was signed in with it."""
    user, now = await _require_enabled(operator.records, _someone_else(operator, name)), operator.clock()
    await users.change_user(operator.records, user.name, now, password_hash=None)
    # Dated after that revocation, which would else end it too.
    [secret] = await issue_secrets(operator.records, "password link", [user.name], now + 0.001, RESET_SECONDS)
    await operator.record("new link", user.name)
    message = f"{user.name} is signed out everywhere. Send them this link. It works once, within a day."
    return Done(message, link=f"{PASSWORD_LINK_PATH}/{secret}")


async def sign_in_link(operator: Operator, name: str, lifetime: float = SIGN_IN_LINK_SECONDS) -> Done:
    """It signs this person in once, with no password, and may be given `?next=/path`."""
    user = await _require_enabled(operator.records, name)
    [secret] = await issue_secrets(operator.records, "sign-in link", [user.name], operator.clock(), lifetime)
    await operator.record("sign-in link", user.name)
    return Done(f"This link signs {user.name} in once.", link=f"{SIGN_IN_LINK_PATH}/{secret}")


async def disable(operator: Operator, name: str) -> Done:
    user = await require_user(operator.records, _someone_else(operator, name))
    await users.change_user(operator.records, user.name, operator.clock(), is_disabled=True)
    await operator.record("disable person", user.name)
    return Done(f"Disabled {user.name}, and revoked their tokens.")


async def enable(operator: Operator, name: str) -> Done:
    user = await require_user(operator.records, _someone_else(operator, name))
    if user.is_disabled:
        await users.change_user(operator.records, user.name, operator.clock(), is_disabled=False)
        await operator.record("enable person", user.name)
    return Done(f"Enabled {user.name}. They can sign in, and must connect their agents again.")


async def change_role(operator: Operator, name: str, role: str, customers: Sequence[str] = ()) -> Done:
    """`customers` are granted with it, besides those that the person has."""
    site, database, now = await operator.site(), operator.records, operator.clock()
    site.require_role(role)
    user, reaches_all = (
        await require_user(database, _someone_else(operator, name)),
        site.snapshot.roles[role].reach == "all",
    )
    held = [
        one.customer for one in await list_grants(database, user.name) if one.customer and one.is_live(now)
    ]
    require_fit(site.snapshot.roles, role, customers if reaches_all else [*customers, *held])
    await add_grants(database, [Grant(user.name, customer) for customer in customers])
    await users.change_user(database, user.name, now, role=role)
    await operator.record("change role", f"{user.name} to {role}", customers=customers)
    return Done(f"{user.name} now has the role {role}.", ["That role reaches every customer."] * reaches_all)


async def remove_person(operator: Operator, name: str) -> Done:
    user = await require_user(operator.records, _someone_else(operator, name))
    await users.remove_user(operator.records, user.name, operator.clock())
    await operator.record("remove person", user.name)
    return Done(f"Removed {user.name}.")


async def disconnect_agent(operator: Operator, name: str, client_id: str) -> Done:
    name = user_name(name)
    if not await disconnect(operator.records, name, client_id, operator.clock()):
        raise SiteError(f'{name} has no agent "{client_id}". Look at their connected agents.')
    await operator.record("disconnect", f"{client_id} of {name}")
    return Done(f"Disconnected {client_id} from {name}.")


def _someone_else(operator: Operator, name: str) -> str:
    if user_name(name) == operator.person:
        raise SiteError("That would lock you out. Have another admin do it.")
    return name


async def _require_enabled(database: Database, name: str) -> User:
    user = await require_user(database, name)
    if user.is_disabled:
        raise SiteError(f"{user.name} is disabled. First: builderhelp user enable NAME")
    return user
