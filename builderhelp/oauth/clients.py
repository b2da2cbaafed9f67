"""Clients that register themselves (RFC 7591), which grants them nothing."""

import re
import secrets
from collections.abc import Sequence
from typing import Annotated, Literal

import msgspec
from msgspec import Meta, Struct

from builderhelp.engine.limits import Limits
from builderhelp.oauth import redirects
from builderhelp.store.auth.clients import Client, drop_unused, save_client
from builderhelp.store.auth.tables import digest
from builderhelp.store.auth.throttles import Throttle, count_attempt
from builderhelp.store.backends.database import Database

AUTH_METHODS = ["none", "client_secret_basic", "client_secret_post"]
UNUSED_SECONDS = 7 * 86400
MAX_NAME_LENGTH = 80


class BadMetadata(Exception):
    def __init__(self, message: str, error: str = "invalid_client_metadata") -> None:
        super().__init__(message)
        self.error = error


class Metadata(Struct):
    """What a client says of itself. All else that it sends is dropped, as are grants that are lacking."""

    redirect_uris: Annotated[list[str], Meta(max_length=20)] = []
    client_id: str | None = None
    client_name: str | None = None
    token_endpoint_auth_method: str | None = None

    @property
    def name(self) -> str:
        """Fit to show: one line, with nothing that hides or reorders text."""
        visible = "".join(filter(str.isprintable, " ".join((self.client_name or "").split())))
        return visible[:MAX_NAME_LENGTH].strip() or "An unnamed agent"


class Registration(Struct, kw_only=True, omit_defaults=True):
    client_id: str
    client_id_issued_at: int
    client_name: str
    redirect_uris: Sequence[str]
    token_endpoint_auth_method: str
    grant_types: list[str]
    response_types: list[str]
    client_secret: str | None = None
    client_secret_expires_at: Literal[0] | None = None


def read_metadata(body: bytes) -> Metadata:
    """Keeps the redirect URIs that are safe, and needs at least one."""
    try:
        metadata = msgspec.json.decode(body, type=Metadata)
    except (ValueError, RecursionError) as error:
        raise BadMetadata(f"Not a JSON object of client metadata: {error}.") from None
    metadata.redirect_uris = list(filter(redirects.is_allowed, metadata.redirect_uris))
    if not metadata.redirect_uris:
        raise BadMetadata(f"redirect_uris has no usable URI. {redirects.RULE}", "invalid_redirect_uri")
    return metadata


async def register(database: Database, body: bytes, address: str, now: float, limits: Limits) -> Registration:
    """Raises `BadMetadata` or `Throttled`."""
    metadata = read_metadata(body)
    await count_attempt(
        database, [Throttle(f"registrations {address}", limits.registrations_an_hour, 3600)], now
    )
    # Refusing the new one would let whoever filled the table shut everyone else out.
    await drop_unused(database, now + UNUSED_SECONDS, limits.unused_registrations - 1)
    method = metadata.token_endpoint_auth_method or "client_secret_basic"  # the RFC's default
    method = method if method in AUTH_METHODS else "none"
    secret = None if method == "none" else secrets.token_urlsafe(32)
    client = Client(
        id=new_client_id(metadata.name),
        name=metadata.name,
        origin="registered",
        redirect_uris=tuple(metadata.redirect_uris),
        secret_digest=secret and digest(secret),
        expires_at=now + UNUSED_SECONDS,
    )
    await save_client(database, client, now)
    return Registration(
        client_id=client.id,
        client_id_issued_at=int(now),
        client_name=client.name,
        redirect_uris=client.redirect_uris,
        token_endpoint_auth_method=method,
        grant_types=["authorization_code", "refresh_token"],
        response_types=["code"],
        client_secret=secret,
        client_secret_expires_at=0 if secret else None,
    )


def new_client_id(name: str) -> str:
    """It starts with the name, so that the audit trail can be read without a look-up."""
    words = re.findall(r"[a-z0-9]+", name.lower()[:24]) or ["client"]
    return "-".join([*words, secrets.token_hex(8)])
