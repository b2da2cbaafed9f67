"""Access tokens: JWTs in the profile of RFC 9068, signed with the site's own keys."""

import secrets
import time
from collections.abc import Iterable
from typing import Any

from authlib.oauth2 import OAuth2Error
from authlib.oauth2.rfc9068 import JWTBearerTokenValidator
from joserfc import jwt
from joserfc.jwk import ECKey, KeySet

from builderhelp.access.roles import Identity
from builderhelp.engine.refusals import NotAdmitted
from builderhelp.store.opening import Store
from builderhelp.store.signing_keys import SigningKey, add_key, read_keys

ALGORITHM = "ES256"


class _Validator(JWTBearerTokenValidator):
    def __init__(self, issuer: str, keys: KeySet) -> None:
        super().__init__(issuer=issuer, resource_server=issuer)
        self._keys = keys

    def get_jwks(self) -> KeySet:
        return self._keys


class Tokens:
    """Issues and verifies one site's tokens."""

    def __init__(self, store: Store) -> None:
        self._store = store
        # Names the site, not an address, so that a token works on whichever port the site is served.
        self._site_name = f"urn:builderhelp:site:{store.site_id}"
        self._keys: KeySet | None = None

    def forget_keys(self) -> None:
        self._keys = None

    async def _key_set(self) -> KeySet:
        if self._keys is None:
            if not await read_keys(self._store):
                key = ECKey.generate_key("P-256", {"alg": ALGORITHM, "use": "sig"}, auto_kid=True)
                await add_key(
                    self._store, SigningKey(str(key.kid), dict(key.as_dict(private=True)), time.time())
                )
            self._keys = KeySet([ECKey.import_key(key.jwk) for key in await read_keys(self._store)])
        return self._keys

    async def issue(
        self,
        *,
        subject: str,
        client_id: str,
        role: str,
        scopes: Iterable[str],
        lifetime: float,
        now: float,
        customers: Iterable[str] = (),
        follows_role: bool = False,
    ) -> str:
        """With `follows_role` it also carries any scope that the role later gains."""
        claims = {
            "iss": self._site_name,
            "aud": self._site_name,
            "sub": subject,
            "client_id": client_id,
            "iat": int(now),
            "exp": int(now + lifetime),
            "jti": secrets.token_urlsafe(12),
            "scope": " ".join(sorted(scopes)),
            "role": role,
            "customers": sorted(customers),
            "follows_role": follows_role,
            "issued_at": now,  # finer than `iat`, so that a token made just after a revocation is good
        }
        key = (await self._key_set()).keys[-1]
        return jwt.encode({"alg": ALGORITHM, "typ": "at+jwt", "kid": str(key.kid)}, claims, key)

    async def verify(self, token: str) -> Identity:
        validator = _Validator(self._site_name, await self._key_set())
        try:
            claims: Any = validator.authenticate_token(token)
            validator.validate_token(claims, None, None)  # type: ignore[arg-type]
        except (OAuth2Error, ValueError, TypeError, RecursionError):
            raise NotAdmitted("The token is malformed, has expired, or is not one of this site's.") from None
        return Identity(
            subject=claims["sub"],
            client_id=claims["client_id"],
            role=claims["role"],
            scopes=None if claims["follows_role"] else frozenset(claims["scope"].split()),
            customers=frozenset(claims["customers"]),
            issued_at=claims["issued_at"],
            expires_at=claims["exp"],
            token_id=claims["jti"],
        )
