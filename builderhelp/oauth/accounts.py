"""What operators and people do with accounts. The commands and the pages both call these."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence

from msgspec import Struct

from builderhelp.access.reach import Grant
from builderhelp.access.roles import Role
from builderhelp.api.errors import SiteError, require_known
from builderhelp.oauth.passwords import normalized
from builderhelp.store.auth import users
from builderhelp.store.auth.clients import ids_of_added, list_clients
from builderhelp.store.auth.consents import Consent, end_consents, list_consents
from builderhelp.store.auth.sessions import issue_secrets
from builderhelp.store.auth.users import User, end_access
from builderhelp.store.backends.database import Database
from builderhelp.store.records.directory import add_grants, checked_id, list_grants, require_customers

PASSWORD_LINK_PATH = "/welcome"
SIGN_IN_LINK_PATH = "/enter"
INVITATION_SECONDS = 7 * 86400
RESET_SECONDS = 86400
SIGN_IN_LINK_SECONDS = 3600

# Without "|", which marks the subjects of outside providers.
USER_NAME = re.compile(r"\w[\w.@+'-]{0,199}")


class Invitation(Struct, frozen=True):
    name: str
    role: str
    customers: tuple[str, ...] = ()


def user_name(typed: str) -> str:
    """The one spelling under which a person is stored, granted and audited."""
    return normalized(typed).strip().lower()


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


async def invite(
    database: Database,
    roles: Mapping[str, Role],
    invitations: Sequence[Invitation],
    now: float,
    lifetime: float = INVITATION_SECONDS,
) -> list[str]:
    """Adds all of these people or none, and returns the path of each one's link."""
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
    return [f"{PASSWORD_LINK_PATH}/{secret}" for secret in issued]


async def reset(database: Database, name: str, now: float, lifetime: float = RESET_SECONDS) -> str:
    """Ends the password and all that was signed in with it. Returns the path of a link that sets another."""
    user = await _require_enabled(database, name)
    await users.change_user(database, user.name, now, password_hash=None)
    # Dated after that revocation, which would else end it too.
    [secret] = await issue_secrets(database, "password link", [user.name], now + 0.001, lifetime)
    return f"{PASSWORD_LINK_PATH}/{secret}"


async def sign_in_link(
    database: Database, name: str, now: float, lifetime: float = SIGN_IN_LINK_SECONDS
) -> str:
    """The path of a link that signs this person in once, with no password. It may be given `?next=/path`."""
    user = await _require_enabled(database, name)
    [secret] = await issue_secrets(database, "sign-in link", [user.name], now, lifetime)
    return f"{SIGN_IN_LINK_PATH}/{secret}"


async def _require_enabled(database: Database, name: str) -> User:
    user = await require_user(database, name)
    if user.is_disabled:
        raise SiteError(f"{user.name} is disabled. First: builderhelp user enable NAME")
    return user


async def disable(database: Database, name: str, now: float) -> None:
    await users.change_user(database, (await require_user(database, name)).name, now, is_disabled=True)


async def enable(database: Database, name: str, now: float) -> None:
    user = await require_user(database, name)
    if user.is_disabled:
        await users.change_user(database, user.name, now, is_disabled=False)


async def end_tokens(database: Database, subject: str, now: float) -> None:
    """Of this subject, and of the person or added client that an operator may mean by it."""
    subjects = {checked_id("subject", subject), *await ids_of_added(database, subject.strip())}
    if person := await users.find_user(database, user_name(subject)):
        subjects.add(person.name)
    async with database.writing() as connection:
        for name in sorted(subjects):
            await end_access(database, connection, "subject", name, now)


class ConnectedAgent(Struct, frozen=True, kw_only=True):
    subject: str
    client_id: str
    name: str
    destination: str
    scopes: list[str]
    declined: list[str]  # at the latest consent
    connected_at: float
    renewed_at: float


async def connected_agents(
    database: Database, now: float, subject: str | None = None
) -> list[ConnectedAgent]:
    """One person's, or everyone's. The most recently active come first."""
    grouped: defaultdict[tuple[str, str], list[Consent]] = defaultdict(list)
    for consent in await list_consents(database, now, subject):
        if consent.renewed_at is not None:
            grouped[consent.subject, consent.client_id].append(consent)
    agents = [
        ConnectedAgent(
            subject=person,
            client_id=client_id,
            name=consents[-1].client_name,
            destination=consents[-1].destination,
            scopes=sorted({scope for one in consents for scope in one.scope.split()}),
            declined=consents[-1].declined.split(),
            connected_at=consents[0].created_at,
            renewed_at=max(one.renewed_at or 0 for one in consents),
        )
        for (person, client_id), consents in grouped.items()
    ]
    return sorted(agents, key=lambda agent: -agent.renewed_at)


async def disconnect(database: Database, subject: str, client_id: str, now: float) -> bool:
    """Ends this person's tokens for this client. False if there were none."""
    ended = [one for one in await list_consents(database, now, subject) if one.client_id == client_id]
    await end_consents(database, ended, now)
    return bool(ended)
