"""A consent is a person's leave to a client. Its code and all its tokens end with it."""

from collections.abc import Sequence

from msgspec import Struct
from msgspec.structs import asdict
from sqlalchemy import ColumnElement, delete, insert, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from builderhelp.store.auth.revocations import revoke
from builderhelp.store.auth.tables import (
    authorization_codes,
    clients,
    consents,
    digest,
    in_force,
    refresh_tokens,
    sweep,
)
from builderhelp.store.backends.database import Database

LONGEST_ACCESS_TOKEN = 86400
CLIENT_OUTLIVES_CONSENT = 365 * 86400  # agents keep a registration, and cannot tell that it has lapsed


class Consent(Struct, frozen=True):
    id: str  # the family of its tokens
    subject: str
    client_id: str
    client_name: str
    destination: str  # where the code was sent
    scope: str
    declined: str  # the scopes that were asked for and withheld
    created_at: float
    expires_at: float
    renewed_at: float | None = None  # None until its code is redeemed


class Code(Struct, frozen=True):
    consent: Consent
    redirect_uri: str | None
    challenge: str
    is_spent: bool = False


class RefreshToken(Struct, frozen=True):
    consent: Consent
    generation: int
    spent_at: float | None


def _is_live(now: float) -> ColumnElement[bool]:
    own = consents.c
    return in_force(consents, now, subject=own.subject, client=own.client_id, family=own.id)


async def save_code(database: Database, secret: str, code: Code) -> None:
    opened = code.consent
    async with database.writing() as connection:
        await sweep(connection, opened.created_at, consents, authorization_codes)
        await connection.execute(insert(consents).values(asdict(opened)))
        row = {**asdict(code), "expires_at": opened.expires_at}
        row["connection"] = row.pop("consent").id
        await connection.execute(insert(authorization_codes).values(digest=digest(secret), **row))


async def find_code(database: Database, secret: str, now: float) -> Code | None:
    codes = authorization_codes.c
    query = select(codes.redirect_uri, codes.challenge, codes.is_spent, consents).where(
        codes.digest == digest(secret), codes.connection == consents.c.id, _is_live(now)
    )
    async with database.reading() as connection:
        row = (await connection.execute(query)).first()
    return None if row is None else Code(Consent(*row[3:]), *row[:3])


async def spend_code(database: Database, secret: str) -> bool:
    """True for one caller alone, however many workers try at once."""
    spend = update(authorization_codes).filter_by(digest=digest(secret), is_spent=False).values(is_spent=True)
    async with database.writing() as connection:
        return bool((await connection.execute(spend)).rowcount)


async def find_refresh_token(database: Database, secret: str, now: float) -> RefreshToken | None:
    tokens = refresh_tokens.c
    query = select(tokens.generation, tokens.spent_at, consents).where(
        tokens.digest == digest(secret), tokens.connection == consents.c.id, _is_live(now)
    )
    async with database.reading() as connection:
        row = (await connection.execute(query)).first()
    return None if row is None else RefreshToken(Consent(*row[2:]), *row[:2])


async def rotate(
    database: Database, renewed: Consent, generation: int, secret: str, now: float, lifetime: float
) -> None:
    """Adds a refresh token and spends all of earlier generations, so that a family never forks for long."""
    tokens, expires_at = refresh_tokens.c, now + lifetime
    async with database.writing() as connection:
        await connection.execute(
            update(consents).filter_by(id=renewed.id).values(renewed_at=now, expires_at=expires_at)
        )
        await connection.execute(
            update(refresh_tokens)
            .where(tokens.connection == renewed.id, tokens.generation < generation, tokens.spent_at.is_(None))
            .values(spent_at=now)
        )
        await connection.execute(
            insert(refresh_tokens).values(
                digest=digest(secret), connection=renewed.id, generation=generation, expires_at=expires_at
            )
        )
        await connection.execute(
            update(clients)
            .filter_by(id=renewed.client_id, origin="registered")
            .values(expires_at=expires_at + CLIENT_OUTLIVES_CONSENT)
        )
        await sweep(connection, now, refresh_tokens)


async def list_consents(database: Database, now: float, subject: str | None = None) -> list[Consent]:
    """Oldest first."""
    query = select(consents).where(_is_live(now)).order_by(consents.c.created_at)
    async with database.reading() as connection:
        rows = await connection.execute(query if subject is None else query.filter_by(subject=subject))
        return [Consent(*row) for row in rows]


async def end_consents(database: Database, ended: Sequence[Consent], now: float) -> None:
    async with database.writing() as connection:
        for one in ended:
            await end_consent(database, connection, one, now)


async def end_consent(database: Database, connection: AsyncConnection, one: Consent, now: float) -> None:
    await connection.execute(delete(consents).filter_by(id=one.id))
    await connection.execute(delete(refresh_tokens).filter_by(connection=one.id))
    moment = max(now, one.created_at)  # another replica's clock may be ahead
    keep_until = moment + 2 * LONGEST_ACCESS_TOKEN
    await revoke(database, connection, "family", one.id, moment, subject=one.subject, keep_until=keep_until)
