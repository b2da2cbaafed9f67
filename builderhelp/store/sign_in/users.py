"""The people who sign in. A person's name is also their subject, in grants and in the audit trail."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import delete, select, update

from builderhelp.store import tables
from builderhelp.store.database import Database
from builderhelp.store.revocations import revoke
from builderhelp.store.sign_in.tables import users


class User(Struct, frozen=True):
    name: str
    role: str
    created_at: float
    password_hash: str | None = None
    is_disabled: bool = False

    @property
    def status(self) -> str:
        return "disabled" if self.is_disabled else "invited" if self.password_hash is None else "active"


async def find_user(database: Database, name: str) -> User | None:
    async with database.reading() as connection:
        row = (await connection.execute(select(users).filter_by(name=name))).first()
    return None if row is None else User(*row)


async def list_users(database: Database) -> list[User]:
    async with database.reading() as connection:
        return [User(*row) for row in await connection.execute(select(users).order_by(users.c.name))]


async def add_users(database: Database, added: Sequence[User]) -> None:
    async with database.writing() as connection:
        for user in added:
            await connection.execute(database.insert(users).values(asdict(user)))


async def change_user(database: Database, name: str, now: float, **changes: Any) -> None:
    """Also ends the person's tokens, sessions and links, which were given on the old terms."""
    async with database.writing() as connection:
        await connection.execute(update(users).filter_by(name=name).values(changes))
        await revoke(database, connection, "subject", name, now)


async def save_password(database: Database, user: User, password_hash: str) -> bool:
    """False if it has changed since `user` was read, so that a change under way cannot undo a reset."""
    unchanged = update(users).filter_by(name=user.name, password_hash=user.password_hash)
    async with database.writing() as connection:
        return bool((await connection.execute(unchanged.values(password_hash=password_hash))).rowcount)


async def remove_user(database: Database, name: str, now: float) -> None:
    """With their grants, so that a later person of that name inherits nothing."""
    async with database.writing() as connection:
        await connection.execute(delete(users).filter_by(name=name))
        await connection.execute(delete(tables.grants).filter_by(subject=name))
        await revoke(database, connection, "subject", name, now)
