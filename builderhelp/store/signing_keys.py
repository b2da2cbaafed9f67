"""The keys that sign tokens, sealed with the site's secret."""

from typing import Any

from msgspec import Struct
from sqlalchemy import delete, insert

from builderhelp.engine.records import Change
from builderhelp.store import tables
from builderhelp.store.changes import announce
from builderhelp.store.opening import Store


class SigningKey(Struct, frozen=True):
    id: str
    jwk: dict[str, Any]
    created_at: float


async def add_key(store: Store, key: SigningKey) -> None:
    sealed = store.sealer.seal(key.jwk, "signing key", key.id)
    async with store.records.writing() as connection:
        await connection.execute(
            insert(tables.signing_keys).values(id=key.id, sealed=sealed, created_at=key.created_at)
        )
        await announce(connection, Change("keys"))


async def remove_key(store: Store, key_id: str) -> None:
    async with store.records.writing() as connection:
        await connection.execute(delete(tables.signing_keys).filter_by(id=key_id))
        await announce(connection, Change("keys"))


async def read_keys(store: Store) -> list[SigningKey]:
    """Oldest first."""
    rows = await store.records.few("SELECT id, sealed, created_at FROM signing_keys ORDER BY created_at")
    return [
        SigningKey(id, store.sealer.open(sealed, dict[str, Any], "signing key", id), created_at)
        for id, sealed, created_at in rows
    ]
