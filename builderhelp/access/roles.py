"""Roles, and what a token says of its bearer."""

import re
from collections.abc import Mapping
from typing import Literal

from msgspec import Struct

from builderhelp.api import SiteError

RoleReach = Literal["all", "own", "granted"]


_SCOPE = re.compile(r"[\w.:/-]{1,100}", re.ASCII)


def checked_scope(scope: str) -> str:
    if not _SCOPE.fullmatch(scope):
        raise SiteError(f'"{scope}" cannot be a scope. Write one such as "permits:read", with no spaces.')
    return scope


class Role(Struct, frozen=True, kw_only=True):
    name: str
    reach: RoleReach
    scopes: frozenset[str]
    labels: frozenset[str]
    description: str = ""


class Identity(Struct, frozen=True, kw_only=True):
    """A verified token's claims. They grant nothing until they meet the current policies and grants."""

    subject: str
    client_id: str
    role: str
    expires_at: float
    scopes: frozenset[str] | None = None  # None follows the role, whatever it comes to hold
    customers: frozenset[str] = frozenset()
    issued_at: float = 0.0
    token_id: str = ""
    family: str = ""  # shared by the tokens of one sign-in, so that they can be revoked together


def effective_scopes(role: Role, identity: Identity) -> frozenset[str]:
    return role.scopes if identity.scopes is None else role.scopes & identity.scopes


def customers_first(roles: Mapping[str, Role]) -> list[Role]:
    return sorted(roles.values(), key=lambda role: (role.reach != "own", role.name))
