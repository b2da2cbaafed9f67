"""What search needs of a store. An index only proposes parcels: what the caller may see of each decides."""

from collections.abc import Collection, Mapping, Sequence
from typing import Protocol

from builderhelp.access.reach import Link

NAME_FIELD = "name"  # the one field of the index of customers' names


class SearchIndex(Protocol):
    async def indexes(self, wanted: Mapping[int, Collection[str]]) -> Mapping[int, int]:
        """For each generation, an index that has those fields. It builds any that is missing."""

    async def shelved(self, index: int, fields: Collection[str], shelves: Sequence[str]) -> list[str]:
        """The words that are filed on those shelves."""

    async def matching(
        self, index: int, fields: Collection[str], choices: Sequence[Collection[str]], after: str, limit: int
    ) -> list[str]:
        """The first parcels past `after` that have a term from each choice, in order of id."""

    async def holders(self, parcel: str) -> list[tuple[Link, str]]:
        """The parcel's links, each with its customer's name."""
