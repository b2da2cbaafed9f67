"""Reading a section across all the parcels, or all the customers, that a caller reaches."""

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from typing import Annotated, Literal

from msgspec import Meta, Struct

from builderhelp.api.results import Kind, Row

SECTIONS_KEY = "x-sections"

# As an argument, it lists each caller's own sections and their fields. One who has none lacks the tool.
SectionName = Annotated[str, Meta(max_length=200, extra_json_schema={SECTIONS_KEY: True})]

IdField = Literal["parcel_id", "customer_id"]


class Batch(Struct):
    """What the packets of some parcels or customers show of one section."""

    as_of: str  # of the oldest source that was read
    rows: dict[str, list[Row]] = {}  # by id, for those that have any. Each row bears that id.
    unavailable: set[str] = set()  # the ids for which a source could not be asked: records may exist
    not_covered: set[str] = set()
    may_nest: bool = False  # whether a cell may be a list or an object, as an import's never is
    stale: bool = False
    stood_in: set[str] = set()  # the ids whose rows are old ones, of a source that is down
    reasons: list[str] = []


class Scan(ABC):
    """It gives what packets would, and works only inside `async with context.scan()`."""

    began: str  # as a timestamp

    @property
    @abstractmethod
    def sections(self) -> Mapping[str, IdField]:
        """The caller's sections, each with the kind of id that it is keyed on."""

    @abstractmethod
    def fields(self, section: str) -> dict[str, Kind]:
        """Those that the caller may see."""

    @abstractmethod
    def has_unlisted(self, section: str) -> bool:
        """Whether rows may have others: a field that may hold only costs is told by a row that shows it."""

    @abstractmethod
    def ids(self, section: str) -> AsyncIterator[list[str]]:
        """The ids in reach that may have rows, in order, some at a time.

        After the last it raises `Unavailable`, if a source cannot say which ids it has.
        """

    @abstractmethod
    async def read(self, section: str, ids: Sequence[str], fields: Collection[str] | None = None) -> Batch:
        """With `fields`, rows have no others, which is quicker. An id out of reach is `not_covered`."""

    @abstractmethod
    def size(self, section: str) -> float:
        """Only for choosing, of several sections, the one whose `ids` are likely to be fewest."""

    @abstractmethod
    async def jurisdictions_without(self, section: str) -> list[str]:
        """Those in the caller's reach that no source of the section serves."""

    @abstractmethod
    async def parcels_named(self, typed: Sequence[str]) -> dict[str, list[str]]:
        """For each id, in any spelling, the full ids in reach that it names."""

    @abstractmethod
    async def linked(self, kind: IdField, id: str) -> list[str]:
        """As a handle gives them: a parcel's `customer_ids`, or a customer's `parcel_ids`."""

    @abstractmethod
    async def pause(self) -> None:
        """Lets other callers be served, if it is their turn. Call it after each millisecond or so of work."""
