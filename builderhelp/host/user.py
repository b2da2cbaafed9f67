"""One principal's way to one server: list, call, read and watch."""

from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping
from typing import Any, TypeVar

from mcp.types import INTERNAL_ERROR, INVALID_PARAMS, CallToolResult, ReadResourceResult, Tool

from builderhelp.host.cache import Tools
from builderhelp.host.connection import Connection, ConnectionKey
from builderhelp.host.errors import (
    OutcomeUnknown,
    RequestRefused,
    ResourceNotFound,
    TokenRefused,
    Unreachable,
)
from builderhelp.host.pool import Pool
from builderhelp.host.tokens import Credential, TokenSource
from builderhelp.host.transport import SessionLost, host_errors, shown, sign_in_errors

T = TypeVar("T")

IDEMPOTENCY_KEY = "idempotency_key"
MAX_TRIES = 4
# One for a token that is missing or expired, and one for more scopes.
MAX_RENEWALS = 2
# Revisions before 2026-07-28 say -32002.
MISSING_RESOURCE_CODES = frozenset({INVALID_PARAMS, -32002})


def may_repeat(tool: Tool | None, arguments: Mapping[str, Any]) -> bool:
    """Whether a call that got no answer is safe to send again."""
    if tool is None:
        return False
    if tool.annotations is not None and tool.annotations.read_only_hint:
        return True
    # A key protects nothing unless the tool takes it.
    return bool(arguments.get(IDEMPOTENCY_KEY)) and IDEMPOTENCY_KEY in tool.input_schema.get("properties", {})


class User:
    """Made by `Host.user`. Cheap: connections and lists belong to the host, and outlive it."""

    def __init__(self, pool: Pool, url: str, principal: str, tokens: TokenSource) -> None:
        self.url = url
        self.principal = principal
        self._pool = pool
        self._tokens = tokens
        self._key: ConnectionKey | None = None

    async def tools(self) -> Tools:
        """The tools this user has now, sorted by name."""
        return await self._run(Connection.tools)

    async def call(self, name: str, arguments: Mapping[str, Any] | None = None) -> CallToolResult:
        """Call a tool, first fetching a stale list. A tool's own failure is a result with `is_error`."""
        given = dict(arguments or {})

        async def call(connection: Connection) -> CallToolResult:
            # A tool that is not listed is still asked for: the server may answer that it needs more scopes.
            tool = next((tool for tool in await connection.tools() if tool.name == name), None)
            try:
                return await connection.call(name, given)
            except Unreachable as error:
                if error.sent and not may_repeat(tool, given):
                    advice = f"{name} may or may not have run: check before calling it again."
                    raise OutcomeUnknown(f"{error} {advice}") from error
                raise
            except RequestRefused as error:
                if tool is not None and error.code == INVALID_PARAMS:
                    connection.invalidate("refused")
                raise

        return await self._run(call)

    async def read(self, uri: str) -> ReadResourceResult:
        """Read a resource from the server. Resources are not cached."""

        async def read(connection: Connection) -> ReadResourceResult:
            with host_errors(self.url):
                return await connection.client.read_resource(uri)

        try:
            return await self._run(read)
        except RequestRefused as error:
            if error.code in MISSING_RESOURCE_CODES:
                raise ResourceNotFound(f"{shown(self.url)} has no resource {uri}.", error.code) from error
            raise

    async def watch(self) -> AsyncGenerator[Tools]:
        """Yield the tools now, and again each time they differ. Outlasts outages and changes of token."""

        async def look(connection: Connection) -> tuple[Connection, Tools]:
            return connection, await connection.tools()

        last, failures = None, 0
        while True:
            try:
                connection, tools = await self._run(look)
            except (Unreachable, RequestRefused) as error:
                if isinstance(error, RequestRefused) and error.code != INTERNAL_ERROR:
                    raise
                failures += 1
                await self._pool.options.timing.back_off(failures)
                continue
            failures = 0
            if not self._pool.keeps(connection):
                continue
            # Taken before the yield, so a notice that comes while the application is busy still counts.
            stirred = connection.stirred
            with self._pool.hold(connection.key):
                if tools != last:
                    last = tools
                    yield tools
                await stirred.wait()

    def disconnect(self) -> None:
        """Drop this user's stream and list, as when they sign out. Calls under way finish first."""
        if self._key is not None:
            self._pool.retire(self._key)

    async def _run(self, action: Callable[[Connection], Awaitable[T]]) -> T:
        """Run the action on the connection of the current token, through refusals and short outages."""
        failures = renewals = 0
        credential: Credential | None = None
        while True:
            try:
                if credential is None:
                    with sign_in_errors(self.url):
                        credential = await self._tokens.current()
                return await self._run_once(action, credential)
            except TokenRefused as refusal:
                renewals += 1
                if credential is None or renewals > MAX_RENEWALS:
                    raise
                with sign_in_errors(self.url):
                    refused, credential = credential, await self._tokens.renew(credential, refusal.challenge)
                if credential == refused:
                    raise
            except Unreachable as outage:
                failures += 1
                if failures == MAX_TRIES or outage.retry_after is None:
                    raise
                await self._pool.options.timing.back_off(failures, at_least=outage.retry_after)
                credential = None

    async def _run_once(self, action: Callable[[Connection], Awaitable[T]], credential: Credential) -> T:
        key = ConnectionKey(self.url, self.principal, credential)
        previous, self._key = self._key, key
        with self._pool.hold(key, replacing=previous) as connection:
            await connection.wait_open()
            try:
                return await action(connection)
            except TokenRefused:
                connection.invalidate("refused")
                raise
            except SessionLost:
                self._pool.retire(key)
                raise
