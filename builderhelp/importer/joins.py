"""How a file's ids join the site's: its parcels, with any rule that would join more, and its customers."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from builderhelp.api.ids import JOB, IdRules
from builderhelp.importer.report import BetterRule, CustomerReport, JoinReport, Unlinked
from builderhelp.importer.staging import Staging
from builderhelp.store.backends.database import Database
from builderhelp.store.records.aliases import Move
from builderhelp.store.records.directory import CustomerRecord
from builderhelp.store.records.imported_keys import first_keys, held
from builderhelp.store.records.imports import BlockRow, Generation

SAMPLE_IDS = 5000
NO_POINT_ZERO = r"(\d+)\.0+=>{1}"
_CLEANINGS = [
    ("upper",),
    (r"[A-Za-z]+[ -]?(\d+)=>{1}",),
    (NO_POINT_ZERO,),
    ("drop-punctuation",),
    ("strip-zeros",),
    ("drop-punctuation", "upper"),
    ("drop-punctuation", "strip-zeros"),
]


class Joins:
    """Counts one jurisdiction's ids as its blocks go by, in order of key."""

    def __init__(
        self,
        database: Database,
        jurisdiction: str,
        others: Mapping[str, Generation],
        renamed: Mapping[str, str],
    ) -> None:
        self._renamed = renamed
        self._database, self._jurisdiction, self._others = database, jurisdiction, others
        self._names = {generation.id: name for name, generation in others.items()}
        self._by_source = Counter(dict.fromkeys(others, 0))
        self._ids = self._joined_ids = self._joined_rows = 0
        self._unjoined: list[str] = []

    async def add(self, blocks: Sequence[BlockRow], sizes: Sequence[int]) -> None:
        new = [block[1] for block in blocks if not block[2]]
        self._ids += len(new)
        if not self._others:
            return
        continued = blocks[0][1] if blocks[0][2] else None  # a key whose first blocks came in the last chunk
        found = await held(self._database, self._names, [continued, *new] if continued else new)
        joined = {key for _, key in found}
        self._by_source.update(self._names[generation] for generation, key in found if key != continued)
        self._joined_ids += len(joined - {continued})
        self._joined_rows += sum(
            size for block, size in zip(blocks, sizes, strict=True) if block[1] in joined
        )
        self._unjoined += [key for key in new if key not in joined][: SAMPLE_IDS - len(self._unjoined)]

    async def report(
        self, source: str, generation: Generation, before: Generation | None, staging: Staging
    ) -> JoinReport:
        return JoinReport(
            jurisdiction=self._jurisdiction,
            rows=generation.row_count,
            rows_before=before.row_count if before else None,
            ids=self._ids,
            joined_ids=self._joined_ids,
            joined_rows=self._joined_rows,
            unjoined=self._unjoined[:20] if self._jurisdiction == JOB else [],
            by_source=dict(self._by_source),
            better_rule=await self._better_rule(source, generation, staging) if self._unjoined else None,
        )

    async def _better_rule(self, source: str, generation: Generation, staging: Staging) -> BetterRule | None:
        samples = {
            name: await first_keys(self._database, one.id, SAMPLE_IDS) for name, one in self._others.items()
        }
        found = []
        for rules, spelt in self._respellings(
            self._unjoined, (key for keys in samples.values() for key in keys)
        ):
            more = len(
                {
                    key
                    for _, key in await held(
                        self._database, self._names, [self._renamed.get(one, one) for one in spelt]
                    )
                }
            )
            found.append(_rule(source, generation, rules, more))
        # The rule may belong to another source: the one with the dashes may have been imported first.
        for name, keys in samples.items():
            if self._by_source[name] * 2 < min(len(keys), self._ids):
                options = self._respellings(keys, self._unjoined)
                every = {key for _, spelt in options for key in spelt}
                ours = await asyncio.to_thread(staging.keys_among, self._jurisdiction, every)
                found += [
                    _rule(name, self._others[name], rules, len(spelt & ours)) for rules, spelt in options
                ]
        # Of equals, one that restores zeros is safer than one that strips them, and fewer rules are safer.
        best = max(found, key=lambda one: (one.more_ids, "strip-zeros" not in one.id_rules), default=None)
        return best if best and best.more_ids else None

    def _respellings(
        self, keys: Sequence[str], models: Iterable[str]
    ) -> list[tuple[tuple[str, ...], set[str]]]:
        """Each rule worth trying, with the new ids that it makes. `models` show what to pad to."""
        prefix = f"{self._jurisdiction}:"
        own = {key.removeprefix(prefix) for key in keys if key.startswith(prefix)}
        widths = Counter(len(key) - len(prefix) for key in models if key.startswith(f"{prefix}0"))
        pads = [f"pad:{width}" for width, _ in widths.most_common(2) if width < 100]
        padded = [(*first, pad) for first in ((), (NO_POINT_ZERO,), ("drop-punctuation",)) for pad in pads]
        respelled = ((rules, set(map(IdRules(rules), own)) - own) for rules in _CLEANINGS + padded)
        return [(rules, {prefix + one for one in spelt}) for rules, spelt in respelled if spelt]


def _rule(source: str, generation: Generation, rules: tuple[str, ...], more: int) -> BetterRule:
    return BetterRule(source, (*generation.id_rules, *rules), more, lost_zeros=rules[-1].startswith("pad:"))


MAX_LISTED = 200


class CustomerCheck:
    def __init__(self, customers: Iterable[CustomerRecord], moves: Iterable[Move], by_parcel: bool) -> None:
        self._parcels = {one.id: {link.parcel for link in one.links} for one in customers}
        for move in moves:
            if move.kind == "link":
                self._parcels[move.holder].add(move.new)
        self._by_parcel = by_parcel
        self.report = CustomerReport()

    def add(self, blocks: Sequence[BlockRow], sizes: Sequence[int]) -> None:
        report = self.report
        for (_, key, _, customer, _), rows in zip(blocks, sizes, strict=True):
            if customer is None:
                report.rows_without_customer += rows
            elif customer not in self._parcels:
                report.unknown_rows += rows
                if len(report.unknown) < MAX_LISTED and customer not in report.unknown:
                    report.unknown.append(customer)
            elif self._by_parcel and key not in self._parcels[customer]:
                report.unlinked_rows += rows
                if len(report.unlinked) < MAX_LISTED and Unlinked(customer, key) not in report.unlinked:
                    report.unlinked.append(Unlinked(customer, key))
