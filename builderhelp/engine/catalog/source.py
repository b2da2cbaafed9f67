"""A source: where one section's rows come from, and the rules that go with them."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, Protocol

from msgspec import Struct

from builderhelp.access.calls import Audience
from builderhelp.access.fields import Field
from builderhelp.access.rows import Owner
from builderhelp.api.ids import IdRules
from builderhelp.api.offers import Function
from builderhelp.engine.catalog.signatures import Signature

KeyedOn = Literal["parcel", "customer"]

# Consecutive rows of one customer, or of none, as a JSON array of objects. Access is judged by the block.
Block = tuple[str | None, bytes]


class Fetched(Struct, gc=False):
    """What a source holds for one parcel or customer, before any caller's filter."""

    blocks: Sequence[Block]
    as_of: float
    fresh_until: float
    stale_because: str | None = None
    outage: str | None = None  # why there is nothing newer, for a caller who may see none of these rows


class Stored(Struct, frozen=True):
    """Rows that an import put in the store."""

    generation: int
    imported_at: float
    fields: frozenset[str] | None = None  # every one that a row holds, served or not, where that is known
    fenced: frozenset[str] = frozenset()  # those of them that its blocks set apart


class Feed(Protocol):
    """Rows fetched from a back end."""

    async def fetch(self, key: str) -> Fetched:
        """The rows of a full parcel id or a customer id. Keeps its own deadline, and raises `Unavailable`."""


class Computed(Struct, frozen=True):
    """Rows that a plugin's lookup returns."""

    function: Function
    signature: Signature
    row_type: type
    field_schemas: Mapping[str, Any]


class Source(Struct, frozen=True, kw_only=True, eq=False):
    name: str
    title: str  # what a caller reads as the section's `source`
    audience: Audience
    owner: Owner
    fields: tuple[Field, ...]
    origin: Stored | Feed | Computed
    keyed_on: KeyedOn = "parcel"
    customer_field: str | None = None
    jurisdictions: frozenset[str] | None = None  # None covers them all
    # Those of them where it serves only the parcels that were renamed into them, with those parcels.
    in_part: Mapping[str, frozenset[str]] = {}
    id_rules: IdRules | None = None
    fresh_for: float | None = None
    stale_after: float | None = None
    sums: tuple[str, ...] = ()
    in_force_until: str | None = None  # a date field, from which each row gets `in_force`
    term: tuple[str, ...] = ()  # a start date and a length, which give that date where a row has none
    search: tuple[str, ...] = ()  # the fields that `find_parcels` looks in
    copies: tuple[Stored, ...] = ()  # of a feed, made by `source sync`

    @property
    def stored(self) -> tuple[Stored, ...]:
        """Its rows in the store, which say what parcels exist and are searched."""
        return (self.origin,) if isinstance(self.origin, Stored) else self.copies

    def covers(self, jurisdiction: str | None) -> bool:
        return self.jurisdictions is None or jurisdiction in self.jurisdictions

    def leaves_out(self, parcel: str) -> bool:
        """Of a parcel in a jurisdiction that it covers."""
        served = self.in_part.get(parcel.partition(":")[0])
        return served is not None and parcel not in served


class SectionEntry(Struct, frozen=True, kw_only=True):
    """One kind of record: a tool, a part of the packet, and the sources that fill it."""

    name: str
    sources: tuple[Source, ...]
    in_packet: bool = True

    @property
    def keyed_on(self) -> KeyedOn:
        return self.sources[0].keyed_on
