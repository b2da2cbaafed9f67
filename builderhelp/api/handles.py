"""What a plugin's function is given: its caller, the call in progress, and handles bound to that caller."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from datetime import date
from typing import Any, Generic, TypeVar

from msgspec import Struct

from builderhelp.api.documents import Documents, Passages
from builderhelp.api.places import LotMap
from builderhelp.api.results import RESULT_BYTES, Packet, ParcelMatches, Row, RowFilter, Section
from builderhelp.api.scans import Scan
from builderhelp.api.tables import Database


class Caller(Struct, frozen=True, kw_only=True):
    """The person or program behind a request, with what its token and role allow together."""

    subject: str
    client_id: str
    role: str
    scopes: frozenset[str]
    customers: frozenset[str]  # empty for a caller that reaches all of them
    reaches_all: bool
    expires_at: float


T = TypeVar("T")


class Form(Struct, Generic[T], frozen=True):
    """Asks the person to fill in a flat struct. The answer is that struct, or None if they decline."""

    message: str
    fields: type[T]


class Visit(Struct, frozen=True):
    """Asks the person to open a page. The answer is whether they agreed to."""

    message: str
    url: str


class Sample(Struct, frozen=True):
    """Asks the client's model, a feature that MCP has deprecated. The answer is its text."""

    prompt: str
    max_tokens: int = 500


class Roots(Struct, frozen=True):
    """Asks for the client's roots, a feature that MCP has deprecated. The answer is their URIs."""


Question = Form[Any] | Visit | Sample | Roots


class Handle(ABC):
    """A parcel or customer that the caller is known to reach. It works only during its call."""

    __slots__ = ()
    id: str

    @abstractmethod
    async def rows(self, section: str) -> list[Row]:
        """Every row of a section that the caller may see: none if they may not read it.

        Raises `Unavailable` if its source is down.
        """

    @abstractmethod
    async def section(self, name: str, cursor: str | None = None, only: RowFilter | None = None) -> Section:
        """One page of a section."""

    @abstractmethod
    async def sections(
        self, names: Sequence[str] | None = None, size: int = RESULT_BYTES
    ) -> dict[str, Section]:
        """The sections that the caller may read, loaded at once and cut to about `size` bytes in all."""


class Parcel(Handle):
    """As a parameter, this becomes the argument `parcel_id`. `id` is the full id, `JURISDICTION:ID`."""

    __slots__ = ()

    @property
    def jurisdiction(self) -> str:
        return self.id.partition(":")[0]

    @property
    def local_id(self) -> str:
        return self.id.partition(":")[2]

    @abstractmethod
    async def packet(self, sections: Sequence[str] | None = None, size: int = RESULT_BYTES) -> Packet:
        """The owner packet."""

    @abstractmethod
    async def lot_map(self) -> LotMap | None:
        """Its outline and overlays, simplified for drawing. None if the caller has no outline of it."""

    @abstractmethod
    async def html(self, section: str | None = None, page: int = 1) -> str:
        """The packet as a person reads it, for a view: its summary, or a page of one section's rows."""

    @abstractmethod
    async def customer_ids(self) -> list[str]:
        """The customers who hold the parcel today, of those that the caller reaches."""

    @abstractmethod
    async def documents(self) -> Documents:
        """The files that the caller's rows of this parcel list."""

    @abstractmethod
    async def search_documents(self, query: str) -> Passages:
        """The best passages of those files. Raises `Unavailable` if none could be listed."""


class Customer(Handle):
    """As a parameter, this becomes the argument `customer_id`."""

    __slots__ = ()
    name: str

    @abstractmethod
    async def parcel_ids(self) -> list[str]:
        """The parcels that the customer holds or once held, in a stable order."""


class Context(ABC):
    """The call in progress. As a parameter, it is filled in by the server."""

    __slots__ = ()

    @property
    @abstractmethod
    def caller(self) -> Caller: ...

    @property
    @abstractmethod
    def today(self) -> date:
        """In the site's time zone."""

    @property
    @abstractmethod
    def database(self) -> Database:
        """For the plugin's own `Tables`."""

    @abstractmethod
    async def parcel(self, parcel_id: str) -> Parcel:
        """Raises `NotFound` for a parcel that is unknown or out of reach."""

    @abstractmethod
    async def customer(self, customer_id: str) -> Customer:
        """Raises `NotFound` for a customer who is unknown or out of reach."""

    @abstractmethod
    def reaches(self, parcel_id: str | None, customer_id: str | None) -> bool:
        """Whether the caller may see a record of this customer's on this parcel. Either may be None."""

    @abstractmethod
    def note_access(self, parcel_id: str | None, customer_id: str | None) -> None:
        """Names a parcel and customer in this call's audit record. Taking a handle does so by itself."""

    @abstractmethod
    async def find_parcels(self, query: str | None = None, cursor: str | None = None) -> ParcelMatches:
        """Searches the parcels in reach, by the fields that the caller may see."""

    @abstractmethod
    async def find_nearby(
        self, latitude: float, longitude: float, meters: float | None = None, cursor: str | None = None
    ) -> ParcelMatches:
        """The parcels in reach within that distance, nearest first; without one, the parcel at the point."""

    @abstractmethod
    def scan(self) -> AbstractAsyncContextManager[Scan]:
        """Reads sections across all that the caller reaches.

        The block raises `ToolError` if it takes too long, or if an import has cleared away rows meanwhile.
        """

    @abstractmethod
    def cursor(self, purpose: str, position: object) -> str:
        """Seals a position in a listing, so that any worker can continue it, for this caller alone."""

    @abstractmethod
    def position(self, purpose: str, cursor: str, kind: type[T]) -> T:
        """Opens a `cursor` made for the same purpose, or raises `ToolError`."""

    @abstractmethod
    async def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        """Tells the client how far the call has come, if it asked to know."""

    @abstractmethod
    def can_ask(self, question: Question) -> bool:
        """Whether this client can answer such a question."""

    @abstractmethod
    async def ask(self, **questions: Question) -> dict[str, Any]:
        """The client's answers, by the same names.

        Until all are in, this ends the call, and the client calls again: the function then runs
        from its start. So ask before writing anything.
        """

    @abstractmethod
    async def announce_parcel(self, parcel_id: str, section: str, customer_id: str | None = None) -> None:
        """Tells the subscribers who can see it that a section of this parcel has changed."""

    @abstractmethod
    async def announce_resource(self, uri: str) -> None:
        """Tells a resource's subscribers that it has changed."""

    @abstractmethod
    async def announce_catalog(self) -> None:
        """Has every worker call the plugins' hooks again, then tells those whose lists have changed."""
