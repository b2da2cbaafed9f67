"""Which parcels and customers lose their rows to an import, counted as its blocks go by."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from builderhelp.api import SiteError
from builderhelp.api.ids import JOB
from builderhelp.importer.damage import ENOUGH, FORCE
from builderhelp.importer.plan import BY_CUSTOMER, ImportPlan
from builderhelp.sources.definition import source_path
from builderhelp.store.backends.database import Database
from builderhelp.store.records.directory import CustomerRecord
from builderhelp.store.records.imported_keys import count_keys, customers_under, held
from builderhelp.store.records.imports import BlockRow, FileTally, Generation
from builderhelp.values.wording import counted, some_of


class Losses:
    def __init__(
        self,
        database: Database,
        plan: ImportPlan,
        customers: Iterable[CustomerRecord],
        others: Collection[int],
        linked: Collection[str],
    ) -> None:
        """An id is known if one of the `others`, which are generations, has it, or if it is `linked`."""
        self._database, self._plan, self._others, self._linked = database, plan, others, linked
        self._holders: defaultdict[str, set[str]] = defaultdict(set)
        for customer in customers:
            for link in customer.links:
                self._holders[customer.id if plan.jurisdiction == BY_CUSTOMER else link.parcel].add(
                    customer.id
                )
        self._kept = self._strange = 0
        self._with_rows: set[str] = set()
        # A job's rows move to its parcel when the file comes to name one.
        self._passing = JOB if plan.recipe.job and plan.recipe.parcel else None

    async def add(self, jurisdiction: str, blocks: Sequence[BlockRow]) -> None:
        self._with_rows |= self._owners((block[1], block[3]) for block in blocks if block[1] in self._holders)
        keys = [block[1] for block in blocks if not block[2]]
        if earlier := self._plan.found.generations.get(jurisdiction):
            kept = {key for _, key in await held(self._database, [earlier.id], keys)}
            self._kept += sum(not key.startswith(f"{JOB}:") for key in kept) if self._passing else len(kept)
            new = [key for key in keys if key not in kept and key not in self._linked]
            self._strange += len(new) - len({key for _, key in await held(self._database, self._others, new)})

    def _owners(self, blocks: Iterable[tuple[str, str | None]]) -> set[str]:
        """The linked customers whose these are. Where no row names one, all of a parcel's are."""
        if self._plan.customer:
            return {customer for key, customer in blocks if customer and customer in self._holders[key]}
        return {customer for key, _ in blocks for customer in self._holders[key]}

    def _replaced(self, written: Iterable[Generation]) -> list[Generation]:
        live = self._plan.found.generations
        return [live[one.jurisdiction] for one in written if one.jurisdiction in live]

    async def refuse_lost_ids(self, written: Sequence[Generation], tally: FileTally) -> None:
        """Rows that go when others come, or when others cannot be placed, have had their ids spoilt."""
        plan, replaced = self._plan, self._replaced(written)
        unusable_before = max((one.tally.unusable_rows for one in replaced if one.tally), default=0)
        set_aside = max(0, tally.unusable_rows - unusable_before)
        if plan.options.force or not plan.keys_rows_as_before or set_aside + self._strange < ENOUGH:
            return
        before = sum([await count_keys(self._database, one.id, self._passing) for one in replaced])
        lost = before - self._kept
        if (spoilt := min(lost, set_aside + self._strange)) >= ENOUGH and spoilt * 10 > before:
            causes = [f"{counted(set_aside, 'more row')} would be set aside"] * bool(set_aside)
            causes += [f"it has {counted(self._strange, 'id')} never seen before"] * bool(self._strange)
            things = "customers" if plan.jurisdiction == BY_CUSTOMER else "parcels"
            raise SiteError(
                f"it looks damaged: {lost:,} of {before:,} {things} would lose their rows, and "
                f"{' and '.join(causes)}. Look at its ids, and export it again. {FORCE}"
            )

    async def warnings(
        self, written: Sequence[Generation], moved: Collection[str], unknown: int
    ) -> list[str]:
        """`moved` are the customers whose links follow their rows to a new id. `unknown` counts strangers."""
        plan, replaced = self._plan, self._replaced(written)
        if not plan.filters_as_before:
            return []
        found = []
        before = sum(one.row_count for one in replaced)
        now = sum(one.row_count for one in written if one.jurisdiction in plan.found.generations)
        if (before - now) * 10 >= before > now:
            found.append(f"{plan.found.name} has {counted(now, 'row')}, and had {before:,}.")
        had: set[str] = set()
        for generation in plan.found.generations.values():
            owners = self._owners(await customers_under(self._database, generation.id, list(self._holders)))
            if generation in replaced:
                had |= owners
            else:
                self._with_rows |= owners
        if bereft := sorted(had - self._with_rows - set(moved)):
            if min(len(bereft), unknown) >= ENOUGH and len(bereft) * 2 > len(had) and not plan.options.force:
                raise SiteError(
                    f"it looks damaged: {len(bereft):,} of {len(had):,} customers would lose their rows, "
                    "and it names "
                    f"customers that the site does not have. Look at its ids, and export it again. {FORCE}"
                )
            found.append(
                f"{plan.found.name} no longer has any row of {counted(len(bereft), 'customer')}: "
                f"{some_of(bereft)}."
            )
        path = source_path(plan.found.name)
        advice = f"If that is wrong, use --undo. If it is usual, set warn_of_losses = false in {path}."
        return [" ".join([*found, advice])] if found and plan.definition.warn_of_losses else []
