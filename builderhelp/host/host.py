"""The host: one for an application, however many users and servers it has."""

from typing import Self

from builderhelp.host.cache import CacheCounts
from builderhelp.host.connection import Ask, Options
from builderhelp.host.pool import Pool
from builderhelp.host.tokens import Token, as_source
from builderhelp.host.transport import Dial, Timing, check_url, over_http
from builderhelp.host.user import User


class Host:
    """Use it as `async with Host() as host`, on one event loop.

    Args:
        report: Send the cache's hits and misses to each server, in the `_meta` of its next `tools/list`.
        ask: Puts a server's question, such as a confirmation, to a principal.
        timeout: Seconds to wait for an answer. A stream that is silent for as long counts as lost.
        max_connections: How many pairs of user and server are connected at once.
        dial: Makes the transport for a URL and a token.
        timing: The clock, sleep and chance to run on.
    """

    def __init__(
        self,
        *,
        report: bool = False,
        ask: Ask | None = None,
        timeout: float = 60,
        max_connections: int = 256,
        dial: Dial = over_http,
        timing: Timing | None = None,
    ) -> None:
        options = Options(dial=dial, timing=timing or Timing(), timeout=timeout, report=report, ask=ask)
        self._pool = Pool(options, max_connections)

    def user(self, url: str, principal: str, token: Token = None) -> User:
        """The server at `url` as `principal`, the application's own name for the user, sees it."""
        check_url(url)
        return User(self._pool, url, principal, as_source(token))

    @property
    def counts(self) -> CacheCounts:
        """Hits and misses since the host was made."""
        return self._pool.tally.read()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._pool.close()
