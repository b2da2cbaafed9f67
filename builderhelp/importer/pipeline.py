"""An import from start to end. It changes nothing until its last step, which is one transaction."""

import asyncio
import os
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from operator import attrgetter

from builderhelp.access.amounts import tells_amount
from builderhelp.access.fields import Field, label_of
from builderhelp.api import field_name
from builderhelp.api.errors import SiteError
from builderhelp.api.offers import OPEN
from builderhelp.importer import safeguards
from builderhelp.importer.damage import refuse_damaged
from builderhelp.importer.helper_process import Helper, open_helper
from builderhelp.importer.joins import CustomerCheck, Joins
from builderhelp.importer.labels import definition_changes
from builderhelp.importer.losses import Losses
from builderhelp.importer.options import AskToShow, ImportOptions, Progress, quietly
from builderhelp.importer.owners import load_owners
from builderhelp.importer.passes import STAGED_SHARE, Intake, load_parents, take_in
from builderhelp.importer.plan import BY_CUSTOMER, ImportPlan, make_plan
from builderhelp.importer.report import FieldReport, ImportReport, JoinReport, OddCell
from builderhelp.importer.source_file import edited, find_source, replacing, try_definition
from builderhelp.importer.staging import Staging, open_staging
from builderhelp.importer.writing import Writer, writing
from builderhelp.site.folder import import_lock
from builderhelp.site.open_site import OpenSite
from builderhelp.sources.definition import SourceFile, parse_source
from builderhelp.store.records import directory, imported_keys, imports
from builderhelp.store.records.aliases import Holding, Move, plan_moves, read_holdings, renamed_ids
from builderhelp.store.records.imports import BlockRow, Generation, ImportedSource, Publication
from builderhelp.values.toml_file import blaming

_LONGEST_REFUSAL = 500


async def import_file(
    site: OpenSite, options: ImportOptions, progress: Progress = quietly, ask: AskToShow | None = None
) -> ImportReport:
    """Raises `SiteError`, having changed nothing. `site` serves the new rows once its loader loads again."""
    async with import_lock(site.site, lambda: progress("Waiting for another import", 0)):
        plan = make_plan(options, await find_source(site, options.name))
        size = options.file.stat().st_size if os.path.isfile(options.file) else 0
        with open_staging() as staging, open_helper(size >= site.site.limits.helper_process_bytes) as helper:
            return await _Import(site, plan, staging, helper, progress).run(ask)


class _Import:
    def __init__(
        self, site: OpenSite, plan: ImportPlan, staging: Staging, helper: Helper, progress: Progress
    ) -> None:
        self._helper = helper
        self._site, self._plan, self._staging, self._progress = site, plan, staging, progress
        self._database = site.store.records
        self._notes: list[str] = []
        self._rows_stored = 0

    async def run(self, ask: AskToShow | None) -> ImportReport:
        site, plan, options, found = self._site, self._plan, self._plan.options, self._plan.found
        async with self._database.reading() as connection:
            holdings = await read_holdings(connection)
        async with self._refusing():
            intake, moves = await self._read(holdings, ask)
        with blaming(options.file.name):
            changes = definition_changes(plan, list(intake.readings), intake.labelling, self._staging.counts)
            text = edited(found, changes)
        drafts = self._drafts(intake)
        kept = [one for place, one in found.generations.items() if place not in self._staging.counts]
        trial = try_definition(site, ImportedSource(found.name, text, (*drafts, *kept)), found.imported)
        if plan.jurisdiction is None and kept:
            self._notes.append(
                f"Not in this file, and left as before: {', '.join(one.jurisdiction for one in kept)}."
            )

        known = await directory.list_customers(self._database) if plan.customer or found.generations else []
        customers = (
            CustomerCheck(known, moves, by_parcel=plan.jurisdiction != BY_CUSTOMER) if plan.customer else None
        )
        others = [generation.id for _, generation in self._others()]
        familiar = {one.parcel for one in holdings} | {one.id for one in known}
        losses = Losses(self._database, plan, known, others, familiar)
        async with writing(site, found.name, self._staging, trial.searched, options.dry_run) as writer:
            written = [await self._write(writer, draft, customers, losses) for draft in drafts]
            generations = [generation for generation, _ in written]
            async with self._refusing():
                await losses.refuse_lost_ids(generations, intake.tally)
            warnings = await losses.warnings(generations, [move.holder for move in moves])
            if not options.dry_run:
                await self._publish(text, generations, moves)

        if writer.rows_of_erased:
            self._notes.append(
                f"Rows of erased customers, left out: {writer.rows_of_erased:,}. Delete them in the file."
            )
        source, ledger = parse_source(found.name, text), intake.ledger
        in_file = {column.field for column in intake.readings}
        return ImportReport(
            source=found.name,
            file=str(options.file),
            dry_run=options.dry_run,
            counted_in=intake.place,
            header_line=intake.header_line,
            rows_read=intake.rows_read,
            rows_taken=intake.rows_read - ledger.counts.total() - writer.rows_of_erased,
            rows_set_aside=ledger.counts.total() + writer.rows_of_erased,
            reasons=dict(ledger.counts),
            set_aside=sorted(ledger.rows, key=attrgetter("line")),
            fields=_field_reports(source, intake),
            missing_fields=[
                name for name in map(field_name, source.definition.fields) if name not in in_file
            ],
            joins=[joins for _, joins in written],
            customers=customers.report if customers else None,
            moves=moves,
            visibility=trial.visibility,
            notes=[*intake.notes, *self._notes],
            warnings=warnings,
        )

    @asynccontextmanager
    async def _refusing(self) -> AsyncIterator[None]:
        """For faults of the file. No one may be watching, so the source remembers them."""
        options = self._plan.options
        try:
            with blaming(options.file.name):
                yield
        except SiteError as error:
            if self._plan.found.generations and not options.dry_run:
                cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".:")
                await imports.note_refusal(self._database, options.name, f"{cause[:_LONGEST_REFUSAL]}.")
            raise

    async def _read(self, holdings: Collection[Holding], ask: AskToShow | None) -> tuple[Intake, list[Move]]:
        plan, staging, loop = self._plan, self._staging, asyncio.get_running_loop()
        if plan.parent:
            await load_parents(self._database, plan.parent, staging)
        owners = await load_owners(self._database, plan, staging)
        renamed, held = await renamed_ids(self._database), {one.parcel for one in holdings}

        def count_known(ids: Collection[str]) -> int:
            keys = [f"{plan.jurisdiction}:{one}" for one in ids]
            return len(asyncio.run_coroutine_threadsafe(self._with_rows(keys), loop).result())

        intake = await asyncio.to_thread(
            take_in, plan, staging, renamed, held, owners, count_known, self._helper, self._progress, ask
        )
        if not plan.options.force or not staging.counts:
            safeguards.refuse_shrinking(staging.counts, plan.found.generations, intake.ledger)
        kinds = {column: reading.kind for column, reading in intake.readings.items()}
        refuse_damaged(plan, intake.tally, kinds, staging.counts)
        moves = await self._moves(intake, holdings)
        if not plan.options.allow_merges:
            await asyncio.to_thread(safeguards.refuse_merges, staging, intake.place)
            others = {generation.id: name for name, generation in self._others()}
            await safeguards.refuse_crossing(self._database, staging, others)
            safeguards.refuse_joining_strangers(moves, holdings)
        return intake, moves

    def _others(self) -> list[tuple[str, Generation]]:
        found = self._plan.found
        others = (source for name, source in found.imported.items() if name != found.name)
        return [(source.name, one) for source in others for one in source.generations if one.jurisdiction]

    async def _with_rows(self, keys: Sequence[str]) -> set[str]:
        """Those of the parcels that another source has."""
        generations = [generation.id for _, generation in self._others()]
        return {key for _, key in await imported_keys.held(self._database, generations, keys)}

    async def _moves(self, intake: Intake, holdings: Collection[Holding]) -> list[Move]:
        """Links follow their rows to a new id, and also stay where another source still has the old one."""
        new_ids = {}
        for old, new in intake.new_ids.items():
            if len(new) > 1:
                self._notes.append(f"{old} is now {' and '.join(sorted(new))}. Link its customers afresh.")
            elif old not in new:
                new_ids[old] = next(iter(new))
        kept = await self._with_rows(list(new_ids))
        if not self._plan.found.generations:  # a new source has no say over the parcels of the others
            new_ids = {old: new for old, new in new_ids.items() if old not in kept}
        return plan_moves(holdings, new_ids, kept)

    def _drafts(self, intake: Intake) -> list[Generation]:
        kinds = {column.field: reading.kind for column, reading in intake.readings.items()}
        now = self._site.services.clock()
        return [
            Generation(
                0,
                place,
                now,
                count,
                kinds,
                id_rules=(*self._plan.recipe_in(place).id_rules,),
                fenced=intake.fenced,
                tally=intake.tally,
            )
            for place, count in sorted(self._staging.counts.items())
        ]

    async def _write(
        self, writer: Writer, draft: Generation, customers: CustomerCheck | None, losses: Losses
    ) -> tuple[Generation, JoinReport]:
        place, found = draft.jurisdiction, self._plan.found
        joins = Joins(
            self._database, place, {name: one for name, one in self._others() if one.jurisdiction == place}
        )

        async def watch(blocks: Sequence[BlockRow], sizes: Sequence[int]) -> None:
            await joins.add(blocks, sizes)
            await losses.add(place, blocks)
            if customers:
                customers.add(blocks, sizes)
            self._rows_stored += sum(sizes)
            self._progress(
                "Storing",
                STAGED_SHARE + (1 - STAGED_SHARE) * self._rows_stored / self._staging.counts.total(),
            )

        generation = await writer.write(draft, self._helper, watch)
        return generation, await joins.report(
            found.name, generation, found.generations.get(place), self._staging
        )

    async def _publish(self, text: str, written: list[Generation], moves: list[Move]) -> None:
        found = self._plan.found
        publication = Publication(
            source=found.name,
            definition=text,
            written=written,
            found=found.imported.get(found.name),
            definition_before=found.governing.file.text if found.governing else None,
            moves=moves,
        )
        with replacing(self._site, found, text, self._notes):
            await imports.publish(self._database, publication, self._site.services.clock())


def _field_reports(source: SourceFile, intake: Intake) -> list[FieldReport]:
    reports = []
    for column, reading in intake.readings.items():
        served, survey = intake.labelling.fields.get(column.field), intake.surveys[column]
        label = label_of(served or Field(column.field, reading.kind), source.scope)
        odd_cells = intake.ledger.odd_cells.get(column.field, [])
        withheld_count, withheld = (
            survey.amounts,
            [OddCell(at, cell[:80]) for at, cell in survey.first_amounts],
        )
        if reading.kind == "date":  # where 45000 may have been read as a day
            withheld = [cell for cell in odd_cells if tells_amount(cell.value)]
            withheld_count = len(withheld)
        is_screened = served is not None and served.screened
        reports.append(
            FieldReport(
                name=column.field,
                heading=column.heading,
                kind=reading.kind,
                served=served is not None,
                label=None if label == OPEN else label,
                odd_count=intake.ledger.odd_counts[column.field],
                odd_cells=odd_cells,
                withheld_count=withheld_count * is_screened,
                withheld_cells=withheld * is_screened,
            )
        )
    return reports
