"""What the Python peers share: everything but the MCP library.

The peers keep no audit trail and no metrics. Their rows are stored already encoded, with and without the
hidden field, so that a request costs one statement and no work for each row.
"""

import gc
import sqlite3
import sys
import time
from collections.abc import Awaitable, Callable, Sequence
from pathlib import Path
from typing import Any

import msgspec
import uvicorn
import uvloop
from joserfc import jwt
from joserfc.errors import JoseError
from joserfc.jwk import KeySet

PACKET_TOOL = "get_owner_packet"
MOST_CACHED_TOKENS = 100_000
ROLES_THAT_SEE_COST = frozenset({"admin", "finance"})
POSTGRES_SCHEMA = "benchmark_peer"

Fetch = Callable[..., Awaitable[Sequence[Sequence[str]]]]


class PeerSection(msgspec.Struct, frozen=True):
    scope: str
    opening: str
    """The section as JSON, up to where its rows go."""


class Trust(msgspec.Struct, frozen=True):
    """What a token must be."""

    jwks: Any
    algorithm: str
    issuer: str
    audience: str


class PeerSettings(msgspec.Struct, frozen=True):
    database: str
    """A SQLite file or a PostgreSQL URL."""
    trust: Trust
    tools: list[dict[str, Any]]
    sections: dict[str, PeerSection]


class Caller(msgspec.Struct, frozen=True):
    subject: str
    customer: str
    scopes: frozenset[str]
    expires: int
    packet_query: str
    section_query: str


class Refused(Exception):
    """A call that ends in an error result."""


class Service:
    def __init__(self, settings: PeerSettings, fetch: Fetch) -> None:
        self.settings = settings
        self._fetch = fetch
        self._keys = KeySet.import_key_set(settings.trust.jwks)
        self._claims = jwt.JWTClaimsRegistry(
            iss={"essential": True, "value": settings.trust.issuer},
            aud={"essential": True, "value": settings.trust.audience},
            exp={"essential": True},
        )
        self._callers: dict[str, Caller] = {}
        self._section_of_tool = {f"get_{name}": name for name in settings.sections}

    def caller(self, token: str) -> Caller | None:
        caller = self._callers.get(token) or self._verify(token)
        return caller if caller and caller.expires > time.time() else None

    def _verify(self, token: str) -> Caller | None:
        try:
            claims = jwt.decode(token, self._keys, [self.settings.trust.algorithm]).claims
            self._claims.validate(claims)
        except (JoseError, ValueError):
            return None
        column = "with_cost" if claims["role"] in ROLES_THAT_SEE_COST else "without_cost"
        mark = "$" if is_postgres(self.settings.database) else "?"
        packet_query = (
            f"SELECT section, {column} FROM links JOIN sections USING (parcel)"
            f" WHERE links.parcel = {mark}1 AND links.customer = {mark}2"
            f" AND sections.customer IN ('', {mark}2)"
        )
        if len(self._callers) >= MOST_CACHED_TOKENS:
            self._callers.clear()
        caller = self._callers[token] = Caller(
            subject=claims["sub"],
            customer=claims["customers"][0],
            scopes=frozenset(claims["scope"].split()),
            expires=claims["exp"],
            packet_query=packet_query,
            section_query=f"{packet_query} AND section = {mark}3",
        )
        return caller

    def may_call(self, scopes: frozenset[str], tool: str) -> bool:
        section = self._section_of_tool.get(tool)
        return section is None or self.settings.sections[section].scope in scopes

    async def answer(self, caller: Caller, tool: str, arguments: dict[str, Any]) -> str:
        """The tool's result as JSON text."""
        parcel = arguments.get("parcel_id")
        if not isinstance(parcel, str):
            raise Refused("parcel_id must be text.")
        sections = self.settings.sections
        if tool == PACKET_TOOL:
            if found := await self._fetch(caller.packet_query, parcel, caller.customer):
                parts = [
                    f'"{name}":{sections[name].opening}{rows}}}'
                    for name, rows in found
                    if sections[name].scope in caller.scopes
                ]
                quoted = msgspec.json.encode(parcel).decode()
                return f'{{"parcel_id":{quoted},"sections":{{{",".join(parts)}}}}}'
        elif (name := self._section_of_tool.get(tool)) and sections[name].scope in caller.scopes:
            if found := await self._fetch(caller.section_query, parcel, caller.customer, name):
                return f"{sections[name].opening}{found[0][1]}}}"
        else:
            raise Refused("No such tool.")
        raise Refused("No such parcel.")


def is_postgres(database: str) -> bool:
    return "://" in database


async def _connect(database: str) -> Fetch:
    if is_postgres(database):
        return await _connect_postgres(database)
    connection = sqlite3.connect(f"file:{database}?immutable=1", uri=True)
    connection.execute("PRAGMA mmap_size = 17179869184")

    async def fetch(query: str, *values: str) -> Sequence[Sequence[str]]:
        return connection.execute(query, values).fetchall()

    return fetch


async def _connect_postgres(url: str) -> Fetch:
    import asyncpg  # Left out of the memory of a peer on SQLite.

    async def keep_as_it_is(connection: object) -> None:
        """Spares the statement with which the pool resets each connection that it takes back."""

    pool = await asyncpg.create_pool(
        url, reset=keep_as_it_is, server_settings={"search_path": POSTGRES_SCHEMA}
    )
    fetch: Fetch = pool.fetch
    return fetch


def serve(build_app: Callable[[Service], Any]) -> None:
    """Serve with the settings file and on the port that the command line names."""
    settings = msgspec.json.decode(Path(sys.argv[1]).read_bytes(), type=PeerSettings)

    async def run() -> None:
        config = uvicorn.Config(
            build_app(Service(settings, await _connect(settings.database))),
            port=int(sys.argv[2]),
            http="httptools",
            ws="none",
            log_level="warning",
            access_log=False,
            proxy_headers=False,
            server_header=False,
            date_header=False,
        )
        config.load()
        gc.freeze()
        await uvicorn.Server(config).serve()

    uvloop.run(run())
