"""What the authorization server works with during one request, and what it answers."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from msgspec import Struct

from builderhelp.access.roles import Role
from builderhelp.oauth.settings import SignInSettings
from builderhelp.oauth.tokens import Tokens
from builderhelp.store.database import Database


class Context(Struct, frozen=True, kw_only=True):
    database: Database
    tokens: Tokens
    settings: SignInSettings
    roles: Mapping[str, Role]
    advertised_scopes: Collection[str]
    issuer: str
    resources: Sequence[str]  # the usual one first
    now: float


class Answer(Struct, frozen=True):
    status: int
    body: Mapping[str, Any]
    headers: Mapping[str, str]
