"""The programs that may ask for tokens."""

from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import Row, delete, insert, or_, select

from builderhelp.store import tables
from builderhelp.store.auth.consents import LONGEST_ACCESS_TOKEN
from builderhelp.store.auth.revocations import revoke
from builderhelp.store.auth.tables import clients, sweep
from builderhelp.store.backends.database import Database


class Client(Struct, frozen=True, kw_only=True):
    id: str
    name: str
    origin: Literal["added", "registered", "document"]  # by an operator, by itself, or not stored at all
    redirect_uris: tuple[str, ...] = ()
    secret_digest: str | None = None
    role: str | None = None  # with one it may act unattended, and its id is its subject
    expires_at: float | None = None


def _client_of(row: Row[Any]) -> Client:
    return Client(**{**row._asdict(), "redirect_uris": tuple(row.redirect_uris.split())})


async def save_client(database: Database, client: Client, now: float) -> None:
    row = {**asdict(client), "redirect_uris": " ".join(client.redirect_uris)}
    async with database.writing() as connection:
        await sweep(connection, now, clients)
        await connection.execute(insert(clients).values(row))


async def list_clients(database: Database, now: float, only: str | None = None) -> list[Client]:
    query = select(clients).where(or_(clients.c.expires_at.is_(None), clients.c.expires_at > now))
    async with database.reading() as connection:
        rows = await connection.execute(
            query.order_by(clients.c.origin, clients.c.name) if only is None else query.filter_by(id=only)
        )
        return [_client_of(row) for row in rows]


async def find_client(database: Database, client_id: str, now: float) -> Client | None:
    return next(iter(await list_clients(database, now, client_id)), None)


async def ids_of_added(database: Database, name: str) -> list[str]:
    async with database.reading() as connection:
        return list(await connection.scalars(select(clients.c.id).filter_by(origin="added", name=name)))


async def drop_unused(database: Database, expiring_by: float, keep: int) -> None:
    """Of the registrations that would lapse by then, keeps the newest."""
    is_unused = clients.c.expires_at <= expiring_by
    surplus = select(clients.c.id).where(is_unused).order_by(clients.c.expires_at.desc()).offset(keep)
    async with database.writing() as connection:
        await connection.execute(delete(clients).where(is_unused, clients.c.id.in_(surplus)))


async def remove_client(database: Database, client_id: str, now: float) -> None:
    async with database.writing() as connection:
        await connection.execute(delete(clients).filter_by(id=client_id))
        await connection.execute(delete(tables.grants).filter_by(subject=client_id))
        # Dated ahead, to take in a token being issued at this moment. The id is never used again.
        await revoke(database, connection, "client", client_id, now + LONGEST_ACCESS_TOKEN)
