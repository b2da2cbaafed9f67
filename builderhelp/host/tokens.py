"""Where a user's access tokens come from."""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Protocol, runtime_checkable

import msgspec
from mcp.client.oauth import (
    AuthorizationHandler,
    AuthorizationRequiredError,
    Challenge,
    FileOAuthStore,
    OAuthApp,
    UserAuth,
    authorize_in_browser,
)


class Credential(msgspec.Struct, frozen=True):
    """An access token, or none. Name its scopes where they can change while the token stays the same."""

    token: str | None
    scopes: frozenset[str] = frozenset()

    def __repr__(self) -> str:
        return f"Credential(<token>, scopes={sorted(self.scopes)})"


@runtime_checkable
class TokenSource(Protocol):
    async def current(self) -> Credential:
        """The credential to use now. Asked before every lookup and call."""

    async def renew(self, refused: Credential, challenge: Challenge | None) -> Credential:
        """A credential to try in place of one the server refused; the same one if there is no other."""


Token = str | Callable[[], Awaitable[str | Credential]] | TokenSource | None


class _GivenTokens:
    def __init__(self, token: str | Callable[[], Awaitable[str | Credential]] | None) -> None:
        self._token = token

    async def current(self) -> Credential:
        token = await self._token() if callable(self._token) else self._token
        return token if isinstance(token, Credential) else Credential(token)

    async def renew(self, refused: Credential, challenge: Challenge | None) -> Credential:
        return await self.current()


def as_source(token: Token) -> TokenSource:
    return token if isinstance(token, TokenSource) else _GivenTokens(token)


class OAuthTokens:
    """Tokens that the SDK stores and refreshes. `sign_in` runs when only the user can supply one."""

    def __init__(self, auth: UserAuth, sign_in: AuthorizationHandler | None = None) -> None:
        self.auth = auth
        self._sign_in = sign_in

    async def current(self) -> Credential:
        try:
            return await self._credential(await self.auth.get_access_token())
        except AuthorizationRequiredError:
            # The server's challenge to a request without a token says where and how to sign in.
            return Credential(None)

    async def renew(self, refused: Credential, challenge: Challenge | None) -> Credential:
        try:
            token = await self.auth.get_access_token(rejected_token=refused.token, challenge=challenge)
        except AuthorizationRequiredError:
            if self._sign_in is None:
                return refused
            await self._sign_in(self.auth, challenge)
            token = await self.auth.get_access_token()
        return await self._credential(token)

    async def _credential(self, token: str) -> Credential:
        stored = await self.auth.get_tokens()
        return Credential(token, frozenset(stored.scopes if stored else ()))


def browser_sign_in(
    url: str,
    folder: Path,
    *,
    client_name: str = "BuilderHelp",
    open_url: Callable[[str], Awaitable[object]] | None = None,
) -> OAuthTokens:
    """Sign in through this machine's browser, and keep the tokens in a folder only its owner can open."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)
    sign_in = partial(authorize_in_browser, open_url=open_url)
    app = OAuthApp(
        client_name, store=FileOAuthStore(folder, encryption_key=None), authorization_handler=sign_in
    )
    return OAuthTokens(app.auth(url, user_id="local"), sign_in)
