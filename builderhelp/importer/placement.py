"""The second pass: each record is placed on the parcel that its id means, and given to its customer."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import compress
from operator import not_

import msgspec

from builderhelp.api.ids import JOB, MAX_ID_LENGTH, IdRules, is_placeholder, split_parcel_id
from builderhelp.importer.formats.table import PackedBatch
from builderhelp.importer.jobs import JobSheet
from builderhelp.importer.key_columns import AT, KeyColumns
from builderhelp.importer.odd_ids import OddIds
from builderhelp.importer.owners import Owners
from builderhelp.importer.plan import BY_CUSTOMER, ImportPlan, jurisdiction_name
from builderhelp.importer.report import Ledger, Reason
from builderhelp.importer.row_filter import is_damaged
from builderhelp.importer.site_ids import SiteIds
from builderhelp.importer.staging import Staging
from builderhelp.values.columns import id_text
from builderhelp.values.survey import JOINT, shapes_of

NAMED = "\x1f"  # between an id and the customer's name that its cell also had; no tidy cell holds it

# The jurisdiction, the ids of the parcels, and the customer of the record that the row hangs off.
Place = tuple[str, Sequence[str], str]


class Placer:
    def __init__(
        self,
        plan: ImportPlan,
        keys: KeyColumns,
        site: SiteIds,
        staging: Staging,
        ledger: Ledger,
        owners: Owners,
        jobs: JobSheet,
    ) -> None:
        self._plan, self._keys, self._site, self._jobs = plan, keys, site, jobs
        self._staging, self._ledger, self._owners = staging, ledger, owners
        self._rules: dict[str, tuple[IdRules, IdRules | None]] = {}
        self._odd = OddIds(site)
        # Of each id with a link or the like, where the rules changed.
        self.new_ids: defaultdict[str, set[str]] = defaultdict(set)
        if plan.jurisdiction is not None:
            staging.add(plan.jurisdiction, ())

    def stage(self, batch: PackedBatch, days: Sequence[object], bodies: list[str]) -> None:
        if self._plan.is_overlay:
            self._staging.add_polygons(self._plan.jurisdiction or "", batch.lines, bodies)
            return
        ids, customers = batch.ids.split(JOINT), self._customers(batch)
        if NAMED in batch.ids:
            ids, _, names = map(list, zip(*(one.partition(NAMED) for one in ids), strict=True))
            if self._plan.customer:
                customers = [own or name for own, name in zip(customers, names, strict=True)]
        if len(self._keys.parcel) > 1:
            self._add_parts(batch, ids)
        has_jobs = self._keys.parcel and self._keys.job is not None
        jobs = batch.column(self._keys.job or 0) if has_jobs else ()
        key_of = partial(self._jobs.key_of, renamed=self._site.renamed)
        if (keys := self._plain_keys(ids, batch)) is not None:
            keys = list(map(key_of, jobs, ids, keys)) if jobs else keys
            self._add(self._plan.jurisdiction or BY_CUSTOMER, batch.lines, keys, days, customers, (), bodies)
            return
        column = self._keys.jurisdiction
        named = [self._plan.jurisdiction or ""] * len(ids) if column is None else batch.column(column)
        written = list(zip(named, ids, strict=True))
        places = self._places(dict(zip(reversed(written), reversed(batch.lines), strict=True)))
        staged: defaultdict[str, list[tuple[int, str, object, str, str, str]]] = defaultdict(list)
        for index, (line, pair) in enumerate(zip(batch.lines, written, strict=True)):
            place = places[pair]
            if isinstance(place, Reason):
                self._ledger.set_aside(
                    line, place, pair[place is not Reason.NO_JURISDICTION].removeprefix(AT)
                )
                continue
            for key in (
                dict.fromkeys(key_of(jobs[index], pair[1], one) for one in place[1]) if jobs else place[1]
            ):
                staged[place[0]].append((line, key, days[index], customers[index], place[2], bodies[index]))
        for jurisdiction, rows in staged.items():
            self._add(jurisdiction, *zip(*rows, strict=True))

    def _add(
        self,
        jurisdiction: str,
        lines: Sequence[int],
        keys: Sequence[str],
        days: Sequence[object],
        customers: Sequence[str],
        of_records: Sequence[str],
        bodies: Sequence[str],
    ) -> None:
        customers = self._owners.by_name(keys, customers) if self._plan.customer else customers
        if not self._plan.takes_customers:
            if self._plan.customer and not all(customers):
                self._ledger.note_no_customer(compress(lines, map(not_, customers)))
            self._staging.outlines.place(jurisdiction, lines, keys, customers)
            self._staging.add_columns(jurisdiction, keys, days, customers, bodies)
            return
        rows = [
            (key, day, own, body) if own else self._owners.claim(jurisdiction, line, (key, day, taken, body))
            for line, key, day, own, taken, body in zip(
                lines, keys, days, customers, of_records or [""] * len(keys), bodies, strict=True
            )
        ]
        self._staging.outlines.place(jurisdiction, lines, keys, (row[2] if row else "" for row in rows))
        self._ledger.note_no_customer(compress(lines, (row and not row[2] for row in rows)))
        self._staging.add(jurisdiction, filter(None, rows))

    def _add_parts(self, batch: PackedBatch, ids: list[str]) -> None:
        """Map 5, lot 12 and map 5, block 12 are both `5-12` once they are joined."""
        column = self._keys.jurisdiction
        places = (
            [self._plan.jurisdiction] * len(ids)
            if column is None
            else map(jurisdiction_name, batch.column(column))
        )
        keys = [f"{place}:{one}" for place, one in zip(places, ids, strict=True)]
        parts = map(" | ".join, zip(*map(batch.column, self._keys.parcel), strict=True))
        rows = (
            row
            for row, one in zip(zip(keys, parts, batch.lines, strict=True), ids, strict=True)
            if not one.startswith((f"{JOB}:", AT))
        )
        self._staging.add_spellings(*zip(*rows, strict=True), table="parts")

    def _customers(self, batch: PackedBatch) -> list[str]:
        if self._keys.customer is None:
            return [""] * len(batch.lines)
        cells = batch.column(self._keys.customer)
        nobody = {cell for cell in set(cells) if is_placeholder(cell) or is_damaged(cell)}
        return ["" if cell in nobody else cell for cell in cells] if nobody else cells

    def _plain_keys(self, ids: list[str], batch: PackedBatch) -> list[str] | None:
        """The usual case, a whole column at once: each id means one parcel of the one jurisdiction."""
        jurisdiction, recipe = self._plan.jurisdiction, self._plan.recipe
        if jurisdiction == BY_CUSTOMER:
            return ids
        if (
            jurisdiction is None
            or NAMED in batch.ids
            or recipe.via
            or recipe.parcel_separator
            or ":" in batch.ids
        ):
            return None
        if "[" in batch.ids or self._odd_ids(jurisdiction, ids):
            return None
        rules, earlier = self._rules_of(jurisdiction)
        in_full = f"{jurisdiction}:".__add__
        if (
            earlier
            and self._site.held
            and any(map(self._site.held.__contains__, map(in_full, earlier.each(ids))))
        ):
            return None
        cleaned = rules.each(ids) if rules.rules else ids
        if max(map(len, cleaned)) + len(jurisdiction) >= MAX_ID_LENGTH:
            return None
        keys = list(map(in_full, cleaned))
        if rules.rules:
            if any(map(is_placeholder, set(shapes_of(cleaned)))):
                return None
            self._staging.add_spellings(keys, ids, batch.lines)
        return list(map(self._site.renamed.get, keys, keys)) if self._site.renamed else keys

    def _rules_of(self, jurisdiction: str) -> tuple[IdRules, IdRules | None]:
        """Its rules, and those of the rows that it has now if they differ."""
        if jurisdiction not in self._rules:
            rules = IdRules(self._plan.recipe_in(jurisdiction).id_rules)
            live = self._plan.found.generations.get(jurisdiction)
            earlier = live.id_rules if live else ()
            self._rules[jurisdiction] = rules, None if earlier == rules.rules else IdRules(earlier)
        return self._rules[jurisdiction]

    def _odd_ids(self, jurisdiction: str, ids: Sequence[str]) -> dict[str, Reason]:
        return self._odd.among(jurisdiction, self._rules_of(jurisdiction)[0], ids)

    def _places(self, first_lines: Mapping[tuple[str, str], int]) -> dict[tuple[str, str], Place | Reason]:
        if self._plan.parent:
            parents = self._staging.parents({written for _, written in first_lines})
            return {pair: _under(pair[0], parents.get(pair[1], ())) for pair in first_lines}
        names = {
            named: None if is_placeholder(named) else jurisdiction_name(named)
            for named in {n for n, _ in first_lines}
        }
        homes = self._site.homes_at({one.removeprefix(AT) for _, one in first_lines if one.startswith(AT)})
        parts = {pair: self._parts(pair[1]) for pair in first_lines}
        bare: defaultdict[str, list[str]] = defaultdict(list)
        for (named, _), own in parts.items():
            bare[names[named] or ""] += (
                part for part in own if split_parcel_id(part)[0] not in (JOB, names[named], AT[:-1])
            )
        odd = {name: self._odd_ids(name, ids) for name, ids in bare.items() if name}
        spellings: list[tuple[str, str, int]] = []
        places: dict[tuple[str, str], Place | Reason] = {}
        for pair, line in first_lines.items():
            if not (name := names[pair[0]]):
                places[pair] = Reason.NO_JURISDICTION
            elif pair[1].startswith(AT):
                found = homes.get(pair[1].removeprefix(AT), ())
                places[pair] = (
                    (name, found, "")
                    if len(found) == 1
                    else Reason.SEVERAL_HOMES
                    if found
                    else Reason.NO_HOME
                )
            else:
                usable = [part for part in parts[pair] if odd[name].get(part) is not Reason.WORDS] or parts[
                    pair
                ]
                flaw = next(filter(None, map(odd[name].get, usable)), None)
                places[pair] = flaw or self._place(name, usable, line, spellings)
        self._staging.add_spellings(*zip(*spellings, strict=True))
        return places

    def _parts(self, written: str) -> list[str]:
        """A separator such as `,;` stands for either mark."""
        if written.startswith("["):
            try:
                return list(map(id_text, msgspec.json.decode(written, type=list[str | int | float])))
            except msgspec.DecodeError:
                pass
        separator = self._plan.recipe.parcel_separator
        if not separator:
            return [written]
        is_several = len(set(separator)) > 1 and set(separator) <= set(",;|&/")
        parts = re.split(f"[{separator}]", written) if is_several else written.split(separator)
        return [part.strip() for part in parts if not is_placeholder(part)]

    def _place(
        self, jurisdiction: str, parts: Sequence[str], line: int, spellings: list[tuple[str, str, int]]
    ) -> Place | Reason:
        rules, earlier = self._rules_of(jurisdiction)
        keys: dict[str, None] = {}
        for part in parts:
            prefix, local_id = split_parcel_id(part) if ":" in part else (None, part.strip())
            if prefix not in (JOB, jurisdiction):
                local_id = part.strip()
            if is_damaged(local_id):
                return Reason.DAMAGED
            cleaned = local_id if prefix == JOB != jurisdiction else rules(local_id)
            if is_placeholder(cleaned):
                continue
            key = f"{JOB if prefix == JOB else jurisdiction}:{cleaned}"
            if len(key) > MAX_ID_LENGTH:
                return Reason.TOO_LONG
            if rules.rules:
                spellings.append((key, local_id, line))
            key = self._site.renamed.get(key, key)
            if (
                earlier
                and prefix != JOB
                and (old := f"{jurisdiction}:{earlier(local_id)}") in self._site.held
            ):
                self.new_ids[old].add(key)
            keys[key] = None
        return (jurisdiction, list(keys), "") if keys else Reason.PLACEHOLDER


def _under(jurisdiction: str, parents: Sequence[tuple[str, str]]) -> Place | Reason:
    """A number on two parcels may be one record or two, and the wrong guess shows a row to a stranger."""
    if len(parents) != 1:
        return Reason.SEVERAL_PARENTS if parents else Reason.NO_PARENT
    key, customer = parents[0]
    return jurisdiction, [key], customer
