"""Secrets that stand for a person in a browser: a session's cookie, or a one-time link."""

import secrets
from collections.abc import Sequence
from typing import Literal

from sqlalchemy import delete, insert, select

from builderhelp.store.auth.tables import digest, in_force, sessions, sweep, users
from builderhelp.store.auth.users import User, hold_user
from builderhelp.store.backends.database import Database

Purpose = Literal["session", "password link", "sign-in link"]


async def issue_secrets(
    database: Database, purpose: Purpose, subjects: Sequence[str], now: float, lifetime: float
) -> list[str]:
    """One secret for each subject. A new link takes the place of their last of its purpose."""
    issued = [secrets.token_urlsafe(32) for _ in subjects]
    async with database.writing() as connection:
        await sweep(connection, now, sessions)
        for subject, secret in zip(subjects, issued, strict=True):
            whose = {"subject": subject, "purpose": purpose}
            if purpose != "session":
                await connection.execute(delete(sessions).filter_by(**whose))
            await connection.execute(
                insert(sessions).values(
                    digest=digest(secret), created_at=now, expires_at=now + lifetime, **whose
                )
            )
    return issued


async def holder_of(database: Database, purpose: Purpose, secret: str, now: float) -> User | None:
    query = (
        select(users)
        .join(sessions, sessions.c.subject == users.c.name)
        .where(sessions.c.digest == digest(secret), sessions.c.purpose == purpose, ~users.c.is_disabled)
        .where(in_force(sessions, now, subject=sessions.c.subject))
    )
    async with database.reading() as connection:
        row = (await connection.execute(query)).first()
    return None if row is None else User(*row)


async def spend_secret(database: Database, secret: str) -> bool:
    """True for one caller alone, however many try at once."""
    async with database.writing() as connection:
        return bool((await connection.execute(delete(sessions).filter_by(digest=digest(secret)))).rowcount)


async def still_stands(database: Database, person: User, session: str, now: float) -> bool:
    """Asked after making something for `person`: a change to them either shows here, or comes after it."""
    async with database.writing() as connection:
        is_unchanged = await hold_user(connection, person.name) == person
    return is_unchanged and await holder_of(database, "session", session, now) is not None
