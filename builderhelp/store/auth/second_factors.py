"""A person's second factor, and their recovery codes."""

from collections.abc import Collection

from sqlalchemy import delete, insert, select, update

from builderhelp.store.auth.tables import digest, recovery_codes, sessions, users
from builderhelp.store.auth.users import User, hold_user
from builderhelp.store.backends.database import Database


async def save_second_factor(
    database: Database, user: User, sealed: str | None, codes: Collection[str], session: str
) -> bool:
    """Ends their sessions but that one. False if they have changed since `user` was read."""
    others = (sessions.c.subject == user.name) & (sessions.c.digest != digest(session))
    async with database.writing() as connection:
        if await hold_user(connection, user.name) != user:
            return False
        await connection.execute(update(users).filter_by(name=user.name).values(second_factor=sealed))
        await connection.execute(delete(sessions).where(others))
        await connection.execute(delete(recovery_codes).filter_by(subject=user.name))
        for code in codes:
            await connection.execute(insert(recovery_codes).values(subject=user.name, digest=digest(code)))
    return True


async def unused_codes(database: Database, name: str) -> set[str]:
    """Their digests."""
    async with database.reading() as connection:
        return set(await connection.scalars(select(recovery_codes.c.digest).filter_by(subject=name)))


async def spend_recovery_code(database: Database, name: str, code: str) -> bool:
    """True for one caller alone."""
    spending = delete(recovery_codes).filter_by(subject=name, digest=digest(code))
    async with database.writing() as connection:
        return bool((await connection.execute(spending)).rowcount)
