"""Drivers: the plugins that serve a source from where its records live.

A driver only reads. Deadlines, retries, caching, the check on each row's id and who sees what are the core's.
"""

import re
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from decimal import Decimal
from pathlib import Path
from typing import Any

from msgspec import Struct

from builderhelp.api.documents import Files
from builderhelp.api.driver_http import Http
from builderhelp.api.offers import Resource, Tool
from builderhelp.api.results import Kind, Row

Pages = AsyncGenerator[list[Row], None]

MAX_ROWS = 20_000  # for one id: past this a section is unavailable, and never quietly cut
GEOMETRY = "$geometry"  # the key under which a row has its `Geometry`, where a query asks for that

_NUMBER = re.compile(r"-?[0-9]{1,38}(\.[0-9]{1,18})?")


class Column(Struct, frozen=True):
    """A column as the back end names it. `title` is a second name for it, such as an alias."""

    name: str
    kind: Kind = "unknown"
    title: str = ""
    indexed: bool | None = None  # None where that cannot be known
    proposed: bool = True  # whether `source add` lists it: geometry and row numbers are not


class Geometry(Struct, frozen=True):
    value: Mapping[str, Any]  # as GeoJSON or ArcGIS writes one
    crs: str | None = None  # AUTHORITY:CODE or WKT, if it is not in WGS 84 degrees


class Extent(Struct, frozen=True):
    box: tuple[float, float, float, float]  # west, south, east, north
    crs: str


class Description(Struct, frozen=True):
    """What a back end says of itself. Without `columns`, they are learnt from its rows."""

    columns: Sequence[Column] | None = None
    title: str = ""
    extent: Extent | None = None  # of a map


class Match(Struct, frozen=True):
    """A column and the id wanted in it. `text` comes from a caller, so it must be bound or quoted."""

    column: Column
    text: str

    @property
    def number(self) -> int | Decimal | None:
        if not _NUMBER.fullmatch(self.text):
            return None
        return Decimal(self.text) if "." in self.text else int(self.text)

    @property
    def literal(self) -> str | None:
        """For a query language without bound parameters. None if the column cannot hold such an id."""
        if self.column.kind == "number":
            return None if self.number is None else format(Decimal(self.number), "f")
        return "'" + self.text.replace("'", "''") + "'"


class Query(Struct, frozen=True):
    """The rows that fit every match. With no match, all rows; with no columns, all columns."""

    columns: Sequence[Column] = ()
    matches: Sequence[Match] = ()
    page_size: int = 1000
    ids: Sequence[Column] = ()  # those of `columns` that say whose a row is: leave their values as stored
    is_sample: bool = False  # whether only the first page will be read
    key: str | None = None  # the site's own full id for what is asked, for links
    with_geometry: bool = False  # whether rows should bring any that they have
    envelope: tuple[float, float, float, float] | None = None  # in degrees: only the polygons that meet it

    def condition(self, name: str = "{}") -> str | None:
        """`A = 'x' AND B = 1`, with each column put into `name`. None if no row can fit."""
        if any(match.literal is None for match in self.matches):
            return None
        return " AND ".join(f"{name.format(one.column.name)} = {one.literal}" for one in self.matches)


class Reader(ABC):
    """One source's connection to its back end. Its methods raise `SourceDown`."""

    async def describe(self) -> Description:
        """Called before the first `rows`, then now and again."""
        return Description()

    @abstractmethod
    def rows(self, query: Query) -> Pages:
        """Every page of rows, keyed by column name, in a stable order. Write it as an async generator."""

    async def suggest(self, query: Query) -> Mapping[str, Any]:
        """For `source add`: any of the driver's own keys that the answer to `query` shows it to need."""
        return {}

    def resources(self) -> Sequence[Resource]:
        """What the rows link to."""
        return ()

    def files(self) -> Files | None:
        """Where the rows stand for files, which the core then indexes. It needs an `owner_column`."""
        return None

    async def close(self) -> None:  # noqa: B027
        """Lets go of connections."""


class Setup(Struct, frozen=True, kw_only=True):
    """What the core gives a reader besides its own settings."""

    name: str
    section: str
    scope: str
    full_ids: bool  # whether the source is asked for JURISDICTION:ID
    spell: Callable[[str], str]  # from the site's full id to the one that the source is asked for
    folder: Path  # the site's, which relative paths start from
    http: Http
    # For a request that bypasses `http`. It takes a function that words it, which `source test` calls.
    show: Callable[[Callable[[], str]], None]
    # Given a parcel's full id and a word: whether that is in the name of one who holds the parcel or held it.
    is_buyer: Callable[[str, str], Awaitable[bool]]


class Driver(Struct, frozen=True, kw_only=True):
    name: str
    settings: type[Struct]  # what the driver's own keys in a source's file are read into
    reader: Callable[[Any, Setup], Reader]  # does no I/O; raises `BadSetting`
    # The keys to write for an address that `source add` was given, if it is one of this driver's.
    recognize: Callable[[str], Mapping[str, Any] | None] = lambda address: None
    defaults: Mapping[str, Any] = {}  # for the keys that all sources share
    is_public_record: bool = False  # whether only governments run such services
    has_overlays: bool = False  # whether its readers heed a query's `envelope`
    # Where rows differ in whose they are: the column that says "parcel", "customer" or "staff".
    owner_column: str | None = None
    tools: Sequence[Tool] = ()  # offered once, to those who have any source of this driver's
