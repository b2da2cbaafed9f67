"""An import from start to end. It changes nothing until its last step, which is one transaction."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from operator import attrgetter

from msgspec.structs import replace

from builderhelp.api import field_name
from builderhelp.api.errors import SiteError
from builderhelp.api.ids import JOB
from builderhelp.importer import safeguards
from builderhelp.importer.damage import refuse_damaged, refuse_lost_outlines, stray_overlay
from builderhelp.importer.findings import (
    field_reports,
    key_report,
    misfit_warnings,
    suggested_template,
    template_report,
)
from builderhelp.importer.fitting import fit_template
from builderhelp.importer.helper_process import Helper, open_helper
from builderhelp.importer.jobs import plan_placings
from builderhelp.importer.joins import CustomerCheck, Joins
from builderhelp.importer.labels import definition_changes
from builderhelp.importer.losses import Losses
from builderhelp.importer.options import AskToShow, ImportOptions, Progress, quietly
from builderhelp.importer.origins import Gathered, gathered, shown
from builderhelp.importer.owners import Owners
from builderhelp.importer.passes import STAGED_SHARE, Intake, load_parents, take_in
from builderhelp.importer.plan import BY_CUSTOMER, ImportPlan, make_plan
from builderhelp.importer.report import ImportReport, JoinReport
from builderhelp.importer.sample_home import HomePicker
from builderhelp.importer.site_ids import SiteIds, read_site_ids
from builderhelp.importer.source_file import FoundSource, edited, find_source, replacing, try_definition
from builderhelp.importer.staging import Staging, open_staging
from builderhelp.importer.template_keys import Changes
from builderhelp.importer.unchanged import digest_of_inputs
from builderhelp.importer.writing import Writer, writing
from builderhelp.site.folder import import_lock
from builderhelp.site.open_site import OpenSite
from builderhelp.sources.definition import parse_source
from builderhelp.store.records import imports
from builderhelp.store.records.aliases import Move, plan_moves
from builderhelp.store.records.imports import BlockRow, Generation, ImportedSource, Publication
from builderhelp.store.records.jobs import Placing
from builderhelp.values.toml_file import blaming

_LONGEST_REFUSAL = 500


async def import_file(
    site: OpenSite, options: ImportOptions, progress: Progress = quietly, ask: AskToShow | None = None
) -> ImportReport:
    """Raises `SiteError`, having changed nothing. `site` serves the new rows once its loader loads again."""
    async with _prepared(site, options, progress) as one:
        return await one.run(ask)


async def import_if_changed(site: OpenSite, options: ImportOptions) -> ImportReport | None:
    async with _prepared(site, options, quietly) as one:
        return None if await one.is_unchanged() else await one.run(None)


@asynccontextmanager
async def _prepared(site: OpenSite, options: ImportOptions, progress: Progress) -> AsyncIterator["_Import"]:
    async with AsyncExitStack() as stack:
        await stack.enter_async_context(
            import_lock(site.site, lambda: progress("Waiting for another import", 0))
        )
        found = await find_source(site, options.name)
        async with _refusing(site, options, found):
            files = await stack.enter_async_context(gathered(options.files))
        ids = await read_site_ids(site, found)
        with blaming(files.name):
            options, keys = await asyncio.to_thread(fit_template, options, found, files.paths, ids)
        definition = parse_source(found.name, edited(found, keys)).definition if keys else found.definition
        staging = stack.enter_context(open_staging())
        yield _Import(site, make_plan(options, found, definition), keys, files, ids, staging, progress)


@asynccontextmanager
async def _refusing(site: OpenSite, options: ImportOptions, found: FoundSource) -> AsyncIterator[None]:
    """For faults of the file. No one may be watching, so the source remembers them."""
    try:
        yield
    except SiteError as error:
        if found.generations and not options.dry_run:
            cause = str(error).partition("\n")[0].partition(". ")[0].rstrip(".:")
            await imports.note_refusal(site.store.records, options.name, f"{cause[:_LONGEST_REFUSAL]}.")
        raise


class _Import:
    def __init__(
        self,
        site: OpenSite,
        plan: ImportPlan,
        template_keys: Changes,
        files: Gathered,
        ids: SiteIds,
        staging: Staging,
        progress: Progress,
    ) -> None:
        self._site, self._plan, self._staging, self._progress = site, plan, staging, progress
        self._template_keys, self._files, self._ids = template_keys, files, ids
        self._database = site.store.records
        self._owners = Owners(plan, ids, site.today)
        self._notes: list[str] = []
        self._rows_stored = 0
        is_previewed = plan.options.is_upload and plan.options.dry_run and not plan.is_overlay
        self._picker = HomePicker(ids.customers, site.today) if is_previewed else None

    def _digest(self, text: str) -> str:
        return digest_of_inputs(self._plan, text, self._files, self._ids, self._site.today)

    async def is_unchanged(self) -> bool:
        """An export that was written again, and is the same, makes its rows that much newer."""
        found = self._plan.found
        digest = self._digest(found.governing.file.text if found.governing else "")
        same = [one.id for one in found.generations.values() if one.tally and one.tally.digest == digest]
        if not (self._plan.earlier and self._plan.earlier.id in same):
            return False
        written = min(self._site.services.clock(), max(path.stat().st_mtime for path in self._files.paths))
        await imports.note_unchanged(self._database, found.name, same, written)
        return True

    async def run(self, ask: AskToShow | None) -> ImportReport:
        size = sum(path.stat().st_size for path in self._files.paths)
        with open_helper(size >= self._site.site.limits.helper_process_bytes) as helper:
            async with self._refusing():
                intake, placings, moves = await self._read(helper, ask)
            return await self._store(intake, placings, moves, helper)

    async def _store(
        self, intake: Intake, placings: list[Placing], moves: list[Move], helper: Helper
    ) -> ImportReport:
        site, plan, options, found = self._site, self._plan, self._plan.options, self._plan.found
        with blaming(self._files.name):
            columns, places = list(intake.readings), self._staging.counts
            changes = definition_changes(plan, columns, intake.labelling, places, intake.searched)
            text = edited(found, self._template_keys, changes)
        drafts = await asyncio.to_thread(self._drafts, intake, text)
        async with self._refusing():
            refuse_lost_outlines(plan, drafts)
        kept = [one for place, one in found.generations.items() if place not in self._staging.counts]
        trial = try_definition(site, ImportedSource(found.name, text, (*drafts, *kept)), found.imported)
        if plan.jurisdiction is None and kept:
            self._notes.append(
                f"Not in this file, and left as before: {', '.join(one.jurisdiction for one in kept)}."
            )

        known = self._ids.customers
        customers = (
            CustomerCheck(known, moves, by_parcel=plan.jurisdiction != BY_CUSTOMER) if plan.customer else None
        )
        others = [generation.id for _, generation in self._ids.others]
        familiar = self._ids.held | {one.id for one in known}
        losses = Losses(self._database, plan, known, others, familiar)
        async with writing(site, found.name, self._staging, trial.searched, options.dry_run) as writer:
            written = [await self._write(writer, draft, helper, customers, losses) for draft in drafts]
            generations = [generation for generation, _ in written]
            async with self._refusing():
                await losses.refuse_lost_ids(generations, intake.tally)
                unknown = len(customers.report.unknown) if customers else 0
                warnings = await losses.warnings(generations, [move.holder for move in moves], unknown)
            if not options.dry_run:
                await self._publish(text, generations, placings, moves)

        if erased := writer.rows_of_erased + self._owners.rows_of_erased:
            self._notes.append(f"Rows of erased customers, left out: {erased:,}. Delete them in the file.")
        for _, joins in written:
            if (
                joins.jurisdiction == JOB
                and joins.ids
                and not joins.joined_ids
                and plan.job_sheets - {found.name}
            ):
                warnings.append(f"No job of {found.name} is on the job sheet, so no homeowner gets its rows.")
        source, ledger, rows_read = parse_source(found.name, text), intake.ledger, intake.scanned.rows_read
        expected = {column.field for column in intake.readings}
        expected |= {field_name(source.definition.in_force_until or "")} if source.definition.term else set()
        return ImportReport(
            source=found.name,
            file=shown(options.files[0]),
            places=list(map(shown, options.files)),
            dry_run=options.dry_run,
            files=intake.table.files,
            counted_in=intake.table.grid.place,
            header_line=intake.table.header_line,
            rows_read=rows_read,
            rows_taken=rows_read - ledger.counts.total() - erased,
            rows_set_aside=ledger.counts.total() + erased,
            reasons=dict(ledger.counts),
            set_aside=sorted(ledger.rows, key=attrgetter("line")),
            fields=field_reports(source, intake),
            missing_fields=[
                name for name in map(field_name, source.definition.fields) if name not in expected
            ],
            keys=key_report(intake),
            template=template_report(intake),
            suggested_template=suggested_template(intake),
            searched=trial.searched,
            jobs_placed={one.job: one.new for one in placings},
            joins=[joins for _, joins in written],
            outlines=self._staging.outlines.report(),
            customers=customers.report if customers else None,
            lines_without_customer=sorted({*ledger.without_customer, *self._owners.untold_lines}),
            sample=self._picker.home(found.name, trial) if self._picker else None,
            moves=moves,
            visibility=trial.visibility,
            notes=[*intake.notes, *self._notes],
            warnings=[
                *misfit_warnings(intake),
                *intake.warnings,
                *warnings,
                *stray_overlay(drafts, self._ids.others),
            ],
        )

    @asynccontextmanager
    async def _refusing(self) -> AsyncIterator[None]:
        async with _refusing(self._site, self._plan.options, self._plan.found):
            with blaming(self._files.name):
                yield

    async def _read(self, helper: Helper, ask: AskToShow | None) -> tuple[Intake, list[Placing], list[Move]]:
        plan, staging, ids, owners = self._plan, self._staging, self._ids, self._owners
        if plan.parent:
            await load_parents(self._database, plan.parent, staging)
        await owners.recall(self._database, staging)
        intake = await asyncio.to_thread(
            take_in, plan, self._files.paths, staging, ids, owners, helper, self._progress, ask
        )
        self._plan = plan = intake.plan
        kinds = {column: reading.kind for column, reading in intake.readings.items()}
        self._notes += await owners.settle(
            self._database, staging, {one.field for one in kinds}, intake.table.where
        )
        if not plan.options.force or not staging.counts:
            comparable = plan.found.generations if plan.filters_as_before else {}
            safeguards.refuse_shrinking(staging.counts, comparable, intake.ledger)
        refuse_damaged(plan, intake.tally, kinds, staging.counts)
        moves = await self._moves(intake)
        if not plan.options.allow_merges:
            await asyncio.to_thread(safeguards.refuse_merges, staging, intake.table.where)
            others = {generation.id: name for name, generation in ids.others}
            await safeguards.refuse_crossing(self._database, staging, others)
            safeguards.refuse_joining_strangers(moves, ids.holdings)
        placings, following = plan_placings(plan, intake.jobs, ids, intake.new_ids.keys(), self._notes)
        moved = {(move.kind, move.holder, move.old) for move in moves}
        moves += [move for move in following if (move.kind, move.holder, move.old) not in moved]
        of_placed = {("alias", one.job) for one in placings}
        return intake, placings, [move for move in moves if (move.kind, move.holder) not in of_placed]

    async def _moves(self, intake: Intake) -> list[Move]:
        """Links follow their rows to a new id, and also stay where another source still has the old one."""
        new_ids = {}
        for old, new in intake.new_ids.items():
            if len(new) > 1:
                self._notes.append(f"{old} is now {' and '.join(sorted(new))}. Link its customers afresh.")
            elif old not in new:
                new_ids[old] = next(iter(new))
        kept = await self._ids.with_rows(list(new_ids), self._plan.followers)
        if not self._plan.found.generations:  # a new source has no say over the parcels of the others
            new_ids = {old: new for old, new in new_ids.items() if old not in kept}
        return plan_moves(self._ids.holdings, new_ids, kept)

    def _drafts(self, intake: Intake, text: str) -> list[Generation]:
        kinds = {column.field: reading.kind for column, reading in intake.readings.items()}
        now, files = (
            self._site.services.clock(),
            () if self._plan.options.is_upload else self._files.remembered,
        )
        tally = replace(intake.tally, files=files, digest=self._digest(text))
        return [
            Generation(
                0,
                place,
                now,
                count,
                kinds,
                id_rules=(*self._plan.recipe_in(place).id_rules,),
                fenced=intake.fenced,
                tally=tally,
                layer=self._staging.outlines.layer(place),
            )
            for place, count in sorted(self._staging.counts.items())
        ]

    async def _write(
        self,
        writer: Writer,
        draft: Generation,
        helper: Helper,
        customers: CustomerCheck | None,
        losses: Losses,
    ) -> tuple[Generation, JoinReport]:
        place, found = draft.jurisdiction, self._plan.found
        others = {name: one for name, one in self._ids.others if place in (one.jurisdiction, JOB)}
        joins = Joins(self._database, place, others, self._ids.renamed)

        async def watch(blocks: Sequence[BlockRow], sizes: Sequence[int]) -> None:
            await joins.add(blocks, sizes)
            await losses.add(place, blocks)
            if self._picker:
                self._picker.add(place, blocks)
            if customers:
                customers.add(blocks, sizes)
            self._rows_stored += sum(sizes)
            self._progress(
                "Storing",
                STAGED_SHARE + (1 - STAGED_SHARE) * self._rows_stored / self._staging.counts.total(),
            )

        generation = await writer.write(draft, helper, watch)
        return generation, await joins.report(
            found.name, generation, found.generations.get(place), self._staging
        )

    async def _publish(
        self, text: str, written: list[Generation], placings: list[Placing], moves: list[Move]
    ) -> None:
        found = self._plan.found
        publication = Publication(
            source=found.name,
            definition=text,
            written=written,
            found=found.imported.get(found.name),
            definition_before=found.governing.file.text if found.governing else None,
            moves=moves,
            placings=placings,
            followers=sorted(self._plan.followers),
            owners=self._owners.remembered(),
        )
        with replacing(self._site, found, text, self._notes):
            await imports.publish(self._database, publication, self._site.services.clock())
