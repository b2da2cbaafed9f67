"""What the site knows of parcels, jobs and customers, for an import to place its rows by."""

import asyncio
from collections import defaultdict
from collections.abc import Collection, Coroutine, Mapping, Sequence
from typing import Any, TypeVar

from builderhelp.access.reach import Link
from builderhelp.api.ids import JOB
from builderhelp.importer.source_file import FoundSource
from builderhelp.site.homes import homes_at
from builderhelp.site.open_site import OpenSite
from builderhelp.store.records import directory, imported_keys
from builderhelp.store.records.aliases import Holding, read_holdings, renamed_ids
from builderhelp.store.records.directory import CustomerRecord

T = TypeVar("T")


class SiteIds:
    """Its plain methods are for the thread that reads the file."""

    def __init__(
        self,
        site: OpenSite,
        found: FoundSource,
        renamed: Mapping[str, str],
        holdings: Collection[Holding],
        customers: Sequence[CustomerRecord],
    ) -> None:
        self._site, self._source, self._loop = site, found.name, asyncio.get_running_loop()
        self.renamed, self.holdings, self.customers = renamed, holdings, customers
        self.held = {one.parcel for one in holdings}  # those with a link or the like
        self.others = [
            (name, generation)
            for name, source in found.imported.items()
            for generation in source.generations
            if name != found.name and generation.jurisdiction
        ]
        links: defaultdict[str, list[Link]] = defaultdict(list)
        for link in (link for customer in customers for link in customer.links):
            links[link.parcel].append(link)
        self.links = dict(links)
        covered = (place for _, one in self.others for place in (one.jurisdiction, *one.also_covers))
        self.has_jobs = JOB in covered or any(one.startswith(f"{JOB}:") for one in renamed)

    async def with_rows(self, keys: Sequence[str]) -> set[str]:
        """Those of the parcels that another source has."""
        generations = [generation.id for _, generation in self.others]
        return {key for _, key in await imported_keys.held(self._site.store.records, generations, keys)}

    def known(self, jurisdiction: str, ids: Collection[str]) -> set[str]:
        keys = {f"{jurisdiction}:{one}": one for one in ids}
        plain = {key for key in keys if key in self.renamed or key in self.held}
        return {keys[key] for key in plain | self._waiting(self.with_rows(list(keys.keys() - plain)))}

    def homes_at(self, addresses: Collection[str]) -> Mapping[str, Sequence[str]]:
        return self._waiting(homes_at(self._site, addresses, besides=self._source)) if addresses else {}

    def jobs_at(self, addresses: Collection[str]) -> dict[str, str]:
        """For each address that is one job's, its number."""
        homes = {address: found[0] for address, found in self.homes_at(addresses).items() if len(found) == 1}
        jobs: defaultdict[str, list[str]] = defaultdict(list)
        for job, home in (
            [*self.renamed.items(), *((one, one) for one in set(homes.values()))] if homes else ()
        ):
            jobs[home] += [job.removeprefix(f"{JOB}:")] * job.startswith(f"{JOB}:")
        return {address: jobs[home][0] for address, home in homes.items() if len(jobs[home]) == 1}

    def _waiting(self, work: Coroutine[Any, Any, T]) -> T:
        return asyncio.run_coroutine_threadsafe(work, self._loop).result()


async def read_site_ids(site: OpenSite, found: FoundSource) -> SiteIds:
    database = site.store.records
    async with database.reading() as connection:
        holdings = await read_holdings(connection)
    return SiteIds(
        site, found, await renamed_ids(database), holdings, await directory.list_customers(database)
    )
