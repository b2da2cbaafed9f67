"""Connected agents, as a person thinks of them: one for each client, however often they have allowed it."""

from collections import defaultdict

from msgspec import Struct

from builderhelp.store.database import Database
from builderhelp.store.sign_in.connections import Connection, end_connections, list_connections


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
    grouped: defaultdict[tuple[str, str], list[Connection]] = defaultdict(list)
    for connection in await list_connections(database, now, subject):
        if connection.renewed_at is not None:
            grouped[connection.subject, connection.client_id].append(connection)
    agents = [
        ConnectedAgent(
            subject=person,
            client_id=client_id,
            name=connections[-1].client_name,
            destination=connections[-1].destination,
            scopes=sorted({scope for one in connections for scope in one.scope.split()}),
            declined=connections[-1].declined.split(),
            connected_at=connections[0].created_at,
            renewed_at=max(one.renewed_at or 0 for one in connections),
        )
        for (person, client_id), connections in grouped.items()
    ]
    return sorted(agents, key=lambda agent: -agent.renewed_at)


async def disconnect(database: Database, subject: str, client_id: str, now: float) -> bool:
    """Ends this person's tokens for this client. False if there were none."""
    ended = [one for one in await list_connections(database, now, subject) if one.client_id == client_id]
    await end_connections(database, ended, now)
    return bool(ended)
