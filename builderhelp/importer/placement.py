"""The second pass: each record is typed, encoded, and placed on the parcel that its id means."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence

from builderhelp.api.ids import JOB, MAX_ID_LENGTH, IdRules, is_placeholder, split_parcel_id
from builderhelp.importer.formats.table import PackedBatch
from builderhelp.importer.key_columns import KeyColumns
from builderhelp.importer.owners import Owners
from builderhelp.importer.plan import BY_CUSTOMER, ImportPlan, jurisdiction_name
from builderhelp.importer.report import Ledger, Reason
from builderhelp.importer.row_filter import is_damaged
from builderhelp.importer.staging import StagedRow, Staging
from builderhelp.values.survey import JOINT, shapes_of

# The jurisdiction, the ids of the parcels, and the customer of the record that the row hangs off.
Place = tuple[str, Sequence[str], str]


class Placer:
    def __init__(
        self,
        plan: ImportPlan,
        keys: KeyColumns,
        renamed: Mapping[str, str],
        held: Collection[str],
        staging: Staging,
        ledger: Ledger,
        owners: Owners,
    ) -> None:
        """`held` are the parcels that have a link or the like, which must follow a changed rule."""
        self._plan, self._keys, self._renamed, self._held = plan, keys, renamed, held
        self._staging, self._ledger, self._owners = staging, ledger, owners
        self._rules: dict[str, tuple[IdRules, IdRules | None]] = {}
        # Of each held id, where the rules changed.
        self.new_ids: defaultdict[str, set[str]] = defaultdict(set)
        if plan.jurisdiction is not None:
            staging.add(plan.jurisdiction, ())

    def stage(self, batch: PackedBatch, days: Sequence[object], bodies: list[str]) -> None:
        ids, customers = batch.ids.split(JOINT), self._customers(batch)
        if len(self._keys.parcel) > 1:
            self._add_parts(batch, ids)
        if (keys := self._plain_keys(ids, batch)) is not None:
            self._staging.add_columns(self._plan.jurisdiction or BY_CUSTOMER, keys, days, customers, bodies)
            return
        column = self._keys.jurisdiction
        named = [self._plan.jurisdiction or ""] * len(ids) if column is None else batch.column(column)
        written = list(zip(named, ids, strict=True))
        places = self._places(dict(zip(reversed(written), reversed(batch.lines), strict=True)))
        staged: defaultdict[str, list[StagedRow]] = defaultdict(list)
        for line, pair, day, customer, body in zip(
            batch.lines, written, days, customers, bodies, strict=True
        ):
            place = places[pair]
            if isinstance(place, Reason):
                self._ledger.set_aside(line, place, pair[place is not Reason.NO_JURISDICTION])
            elif not customer and pair[1] in self._owners.contested:
                self._owners.hold(pair[1], line, (place[1][0], day, place[2], body))
            else:
                for key in place[1]:
                    staged[place[0]].append((key, day, customer or place[2], body))
        for jurisdiction, rows in staged.items():
            self._staging.add(jurisdiction, rows)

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
            if not one.startswith(f"{JOB}:")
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
        if jurisdiction is None or recipe.via or recipe.parcel_separator or ":" in batch.ids:
            return None
        rules, earlier = self._rules_of(jurisdiction)
        in_full = f"{jurisdiction}:".__add__
        if earlier and self._held and any(map(self._held.__contains__, map(in_full, earlier.each(ids)))):
            return None
        cleaned = rules.each(ids) if rules.rules else ids
        if max(map(len, cleaned)) + len(jurisdiction) >= MAX_ID_LENGTH:
            return None
        keys = list(map(in_full, cleaned))
        if rules.rules:
            if any(map(is_placeholder, set(shapes_of(cleaned)))):
                return None
            self._staging.add_spellings(keys, ids, batch.lines)
        return list(map(self._renamed.get, keys, keys)) if self._renamed else keys

    def _rules_of(self, jurisdiction: str) -> tuple[IdRules, IdRules | None]:
        """Its rules, and those of the rows that it has now if they differ."""
        if jurisdiction not in self._rules:
            rules = IdRules(self._plan.recipe_in(jurisdiction).id_rules)
            live = self._plan.found.generations.get(jurisdiction)
            earlier = live.id_rules if live else ()
            self._rules[jurisdiction] = rules, None if earlier == rules.rules else IdRules(earlier)
        return self._rules[jurisdiction]

    def _places(self, first_lines: Mapping[tuple[str, str], int]) -> dict[tuple[str, str], Place | Reason]:
        if self._plan.parent:
            parents = self._staging.parents({written for _, written in first_lines})
            return {pair: _under(pair[0], parents.get(pair[1], ())) for pair in first_lines}
        names = {
            named: None if is_placeholder(named) else jurisdiction_name(named)
            for named in {n for n, _ in first_lines}
        }
        spellings: list[tuple[str, str, int]] = []
        places = {
            (named, written): self._place(name, written, line, spellings)
            if (name := names[named])
            else Reason.NO_JURISDICTION
            for (named, written), line in first_lines.items()
        }
        self._staging.add_spellings(*zip(*spellings, strict=True))
        return places

    def _place(
        self, jurisdiction: str, written: str, line: int, spellings: list[tuple[str, str, int]]
    ) -> Place | Reason:
        rules, earlier = self._rules_of(jurisdiction)
        separator = self._plan.recipe.parcel_separator
        keys: dict[str, None] = {}
        for part in written.split(separator) if separator else (written,):
            prefix, local_id = split_parcel_id(part) if ":" in part else (None, part.strip())
            if prefix not in (JOB, jurisdiction):
                local_id = part.strip()
            if separator and is_damaged(local_id):
                return Reason.DAMAGED
            cleaned = local_id if prefix == JOB else rules(local_id)
            if is_placeholder(cleaned):
                continue
            key = f"{JOB if prefix == JOB else jurisdiction}:{cleaned}"
            if len(key) > MAX_ID_LENGTH:
                return Reason.TOO_LONG
            if rules.rules:
                spellings.append((key, local_id, line))
            key = self._renamed.get(key, key)
            if earlier and prefix != JOB and (old := f"{jurisdiction}:{earlier(local_id)}") in self._held:
                self.new_ids[old].add(key)
            keys[key] = None
        return (jurisdiction, list(keys), "") if keys else Reason.PLACEHOLDER


def _under(jurisdiction: str, parents: Sequence[tuple[str, str]]) -> Place | Reason:
    """A number on two parcels may be one record or two, and the wrong guess shows a row to a stranger."""
    if len(parents) != 1:
        return Reason.SEVERAL_PARENTS if parents else Reason.NO_PARENT
    key, customer = parents[0]
    return jurisdiction, [key], customer
