"""Reaching a server over HTTP, backing off, and putting the SDK's failures into the host's terms."""

import asyncio
import random
import sys
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from typing import Any

import httpx2
import msgspec
from mcp.client import Transport
from mcp.client.oauth import AuthorizationRequiredError, BearerAuth, OAuthError, OAuthUnavailableError
from mcp.client.streamable_http import streamable_http_client
from mcp.server import Server
from mcp.shared.exceptions import ConnectionClosedError, MCPError, RequestTimeoutError, SessionNotFoundError

from builderhelp.host.errors import HostError, RequestRefused, TokenRefused, Unreachable

FIRST_DELAY = 0.25
LONGEST_DELAY = 15.0


def _seconds_since_boot() -> float:
    if sys.platform == "linux":
        # The monotonic clock stops while a laptop sleeps, which would stretch a TTL.
        return time.clock_gettime(time.CLOCK_BOOTTIME)
    return time.monotonic()


class Timing(msgspec.Struct, frozen=True, kw_only=True):
    """Replace these to run a host on simulated time."""

    clock: Callable[[], float] = _seconds_since_boot
    sleep: Callable[[float], Awaitable[object]] = asyncio.sleep
    chance: Callable[[], float] = random.random

    async def back_off(self, failures: int, at_least: float = 0) -> None:
        """Wait twice as long after each failure, with jitter so that users do not return in step."""
        delay = min(FIRST_DELAY * 2 ** min(failures - 1, 16), LONGEST_DELAY)
        await self.sleep(max(delay * (1 - self.chance() / 2), at_least))


CONNECT_TIMEOUT = 10.0
# Servers commonly close an idle connection at 5 s. A write that crossed that close would have no answer.
LIMITS = httpx2.Limits(max_connections=100, keepalive_expiry=4)
BUSY_STATUSES = frozenset({429, 502, 503, 504})

Dial = Callable[[str, str | None, float], Transport | Server[Any]]
"""Takes a URL, a token and a timeout; gives what the SDK's `Client` connects to."""


class SessionLost(Unreachable):
    """A server of an older revision forgot the session, and so did not run the request."""


class _Busy(httpx2.TransportError):
    def __init__(self, response: httpx2.Response) -> None:
        super().__init__(f"HTTP {response.status_code} {response.reason_phrase}")
        seconds = response.headers.get("Retry-After", "")
        self.retry_after = float(seconds) if seconds.isdecimal() else 0.0


async def _raise_if_busy(response: httpx2.Response) -> None:
    # Left to the SDK, a proxy's 503 during a deploy reads as "this server speaks an older revision".
    if response.status_code in BUSY_STATUSES:
        raise _Busy(response)


@asynccontextmanager
async def over_http(
    url: str, token: str | None, timeout: float, *, allow_insecure_http: bool = False
) -> AsyncIterator[Any]:
    """Streamable HTTP with one token. Each has its own HTTP client, so users share no cookies."""
    http = httpx2.AsyncClient(
        auth=BearerAuth(token or "", allow_insecure_http=allow_insecure_http or not token),
        timeout=httpx2.Timeout(timeout, connect=min(timeout, CONNECT_TIMEOUT)),
        limits=LIMITS,
        event_hooks={"response": [_raise_if_busy]},
    )
    async with (
        http,
        streamable_http_client(url, http_client=http, keep_open_on_network_error=True) as streams,
    ):
        yield streams


def shown(url: str) -> str:
    """The URL without the parts that may hold a secret."""
    return str(httpx2.URL(url).copy_with(userinfo=b"", query=None, fragment=None))


def check_url(url: str) -> None:
    try:
        parsed = httpx2.URL(url)
        usable = parsed.scheme in ("http", "https") and parsed.host and (parsed.port or 0) < 2**16
    except httpx2.InvalidURL:
        usable = False
    if not usable:
        raise HostError("The server's URL must look like https://builder.example/mcp.")


@contextmanager
def host_errors(url: str) -> Iterator[None]:
    """Raise a `HostError` in place of whatever the SDK raises."""
    try:
        yield
    except Exception as raised:
        error = raised
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, HostError):
            raise error from error.__cause__
        raise _explain(error, shown(url)) from error


@contextmanager
def sign_in_errors(url: str) -> Iterator[None]:
    """The same for a token source, whose own exceptions are the application's and pass unchanged."""
    try:
        yield
    except OAuthError as error:
        raise _explain(error, shown(url)) from error


def _explain(error: Exception, url: str) -> HostError:
    match error:
        case AuthorizationRequiredError():
            return _token_refusal(error, url)
        case OAuthUnavailableError():
            return Unreachable(f"Cannot get a token for {url}: {error}.", sent=False)
        case OAuthError(reason="insecure_server_url"):
            return HostError(f"{url} is plain HTTP, where a token could be read on its way. Use https.")
        case OAuthError():
            return HostError(f"Cannot sign in to {url}: {error}.")
        case SessionNotFoundError():
            return SessionLost(f"{url} ended the session.", sent=False)
        case RequestTimeoutError() | TimeoutError():
            return Unreachable(f"{url} did not answer in time.", retry_after=None)
        case ConnectionClosedError():
            return _outage(error.__cause__, url)
        case MCPError(message="Not Found"):
            # The SDK's stand-in for a 404 that holds no JSON-RPC error.
            return HostError(f"There is no MCP server at {url} (HTTP 404). Its path is usually /mcp.")
        case MCPError():
            return RequestRefused(f"{url} answered: {error.message}", error.code)
        case _:
            return HostError(f"Cannot use the answer of {url}: {str(error).partition(chr(10))[0]}")


def _token_refusal(error: AuthorizationRequiredError, url: str) -> TokenRefused:
    challenge = error.challenge
    if error.reason == "no_tokens":
        return TokenRefused(f"{url} needs a token.", challenge)
    if challenge is not None and challenge.insufficient_scope:
        needed = " ".join(challenge.scopes) or "more scopes"
        return TokenRefused(f"{url} needs a token with {needed}.", challenge)
    reason = challenge.params.get("error_description") if challenge else None
    return TokenRefused(
        f"{url} refused the token" + (f": {reason.rstrip('.')}." if reason else "."), challenge
    )


def _outage(cause: BaseException | None, url: str) -> Unreachable:
    match cause:
        # A GET that fails to connect was resuming the answer to a request that did arrive.
        case httpx2.ConnectError() | httpx2.ConnectTimeout() if cause.request.method == "POST":
            reason = str(cause) or "no connection in time"
            return Unreachable(
                f"Cannot reach {url} ({reason}). Check the URL, and that it is served.", sent=False
            )
        case _Busy():
            wait = cause.retry_after if cause.retry_after <= LONGEST_DELAY else None
            return Unreachable(f"{url} answered {cause}. Try again later.", retry_after=wait)
        case httpx2.TimeoutException():
            return Unreachable(f"{url} did not answer in time.", retry_after=None)
        case _:
            return Unreachable(f"The connection to {url} broke before it answered.")
