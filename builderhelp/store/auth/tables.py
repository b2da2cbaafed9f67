"""The authorization server's tables, and the conditions that its queries share."""

import hashlib
from typing import Any

from sqlalchemy import Boolean, Column, ColumnElement, Double, Integer, Table, Text, delete, exists, literal
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.store.tables import Id, records, revocations

users = Table(
    "users",
    records,
    Column("name", Id, primary_key=True),
    Column("role", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("password_hash", Text),
    Column("is_disabled", Boolean, nullable=False),
    Column("second_factor", Text),  # its key, sealed
)
recovery_codes = Table(
    "recovery_codes", records, Column("subject", Id, primary_key=True), Column("digest", Id, primary_key=True)
)
sessions = Table(
    "passes",
    records,
    Column("digest", Id, primary_key=True),
    Column("purpose", Text, nullable=False),
    Column("subject", Id, nullable=False, index=True),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
    Column("issued_by", Id),  # the admin who made the link
)
clients = Table(
    "clients",
    records,
    Column("id", Id, primary_key=True),
    Column("name", Text, nullable=False),
    Column("origin", Text, nullable=False),
    Column("redirect_uris", Text, nullable=False),  # between spaces
    Column("secret_digest", Text),
    Column("role", Text),
    Column("expires_at", Double, index=True),
)
consents = Table(
    "connections",
    records,
    Column("id", Id, primary_key=True),
    Column("subject", Id, nullable=False, index=True),
    Column("client_id", Id, nullable=False),
    Column("client_name", Text, nullable=False),
    Column("destination", Text, nullable=False),
    Column("scope", Text, nullable=False),
    Column("declined", Text, nullable=False),
    Column("created_at", Double, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
    Column("renewed_at", Double),
)
authorization_codes = Table(
    "authorization_codes",
    records,
    Column("digest", Id, primary_key=True),
    Column("connection", Id, nullable=False),
    Column("redirect_uri", Text),
    Column("challenge", Text, nullable=False),
    Column("is_spent", Boolean, nullable=False),
    Column("expires_at", Double, nullable=False),
)
refresh_tokens = Table(
    "refresh_tokens",
    records,
    Column("digest", Id, primary_key=True),
    Column("connection", Id, nullable=False, index=True),
    Column("generation", Integer, nullable=False),
    Column("spent_at", Double),
    Column("expires_at", Double, nullable=False, index=True),
)
throttles = Table(
    "throttles",
    records,
    Column("key", Id, primary_key=True),
    Column("attempts", Integer, nullable=False),
    Column("expires_at", Double, nullable=False, index=True),
)


def digest(secret: str) -> str:
    """These secrets are long and random, so a quick hash is enough. Passwords get argon2."""
    return hashlib.sha256(secret.encode()).hexdigest()


def in_force(table: Table, now: float, **names: ColumnElement[Any]) -> ColumnElement[bool]:
    """The row has not expired, and no later revocation covers the site or one of `names`, by kind."""
    keys = [literal("site "), *(literal(f"{kind} ") + name for kind, name in names.items())]
    is_revoked = exists().where(revocations.c.key.in_(keys), revocations.c.at >= table.c.created_at)
    return (table.c.expires_at > now) & ~is_revoked


async def sweep(connection: AsyncConnection, now: float, *tables: Table) -> None:
    """Whatever adds a row calls this, so no table outgrows its live rows."""
    for table in tables:
        await connection.execute(delete(table).where(table.c.expires_at <= now))
