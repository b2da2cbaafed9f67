"""Revocations. Each ends the tokens issued up to its moment, and none issued later."""

import hashlib
from collections.abc import Callable
from functools import lru_cache
from typing import Literal

from sqlalchemy import delete, select
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.access.roles import Identity
from builderhelp.engine.records import Change
from builderhelp.store import tables
from builderhelp.store.backends.database import Database
from builderhelp.store.changes import announce

RevocationKind = Literal["site", "subject", "client", "family", "token"]


def erased_key(kind: Literal["customer", "subject"], name: str) -> str:
    """A digest, so that the store can know a name without holding it."""
    return f"erased {hashlib.sha256(f'{kind} {name}'.encode()).hexdigest()}"


def keys_of(identity: Identity) -> tuple[str, ...]:
    """Every key whose revocation ends this token."""
    return (
        "site ",
        f"subject {identity.subject}",
        f"client {identity.client_id}",
        f"family {identity.family}",
        f"token {identity.token_id}",
        erased_key("subject", identity.subject),
        *(erased_key("customer", customer) for customer in identity.customers),
    )


async def revoke(
    database: Database,
    connection: AsyncConnection,
    kind: RevocationKind,
    name: str,
    now: float,
    *,
    subject: str | None = None,
    keep_until: float | None = None,
) -> None:
    """`subject`, if all those tokens are one subject's, spares the other callers being checked again.

    `keep_until` is when the last of them expires, if that is known.
    """
    await connection.execute(delete(tables.revocations).where(tables.revocations.c.keep_until < now))
    await connection.execute(
        database.upsert(tables.revocations, key=f"{kind} {name}", at=now, keep_until=keep_until)
    )
    subject = name if kind == "subject" else subject
    await announce(connection, Change("links") if subject is None else Change("subject", subject))


async def erased_marks(database: Database) -> set[str]:
    """The `erased_key` of each customer who was erased and has not been added again."""
    key = tables.revocations.c.key
    async with database.reading() as connection:
        marks = set(await connection.scalars(select(key).where(key.startswith("erased "))))
        known = await connection.scalars(select(tables.customers.c.id)) if marks else ()
        return marks - {erased_key("customer", customer) for customer in known}


async def erased_customers(database: Database) -> Callable[[str], bool] | None:
    """A test of whether an id is among those. None if none is."""
    marks = await erased_marks(database)
    return lru_cache(maxsize=10_000)(lambda one: erased_key("customer", one) in marks) if marks else None
