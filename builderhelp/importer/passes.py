"""From a file to staged rows: its columns are found, typed and labelled, and its rows placed."""

import re
import shlex
import tempfile
from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager
from operator import attrgetter
from pathlib import Path
from typing import Any
from zlib import crc32

import msgspec
from msgspec import Struct
from msgspec.structs import astuple, replace

from builderhelp.api import Kind, field_name
from builderhelp.api.ids import JOB
from builderhelp.engine.block_format import row_type
from builderhelp.importer.batches import RowEncoder
from builderhelp.importer.chosen_rows import ChosenRows
from builderhelp.importer.fields import as_known, declared_kinds
from builderhelp.importer.formats.files import open_table
from builderhelp.importer.formats.table import Table
from builderhelp.importer.helper_process import Helper
from builderhelp.importer.jobs import JobSheet
from builderhelp.importer.joins import NO_POINT_ZERO
from builderhelp.importer.key_columns import (
    KeyColumns,
    find_keys,
    refuse_dates_as_ids,
    refuse_overlooked_parcel,
)
from builderhelp.importer.labels import Labelling, fenced_fields, label_columns, ordering_field
from builderhelp.importer.options import AskToShow, Progress
from builderhelp.importer.owners import Owners
from builderhelp.importer.placement import Placer
from builderhelp.importer.plan import BY_CUSTOMER, ImportPlan, Parent, layout_of
from builderhelp.importer.positions import Positions
from builderhelp.importer.printed_reports import GROUP, IdsInNames, with_groups
from builderhelp.importer.report import LAYOUT, Ledger
from builderhelp.importer.scanning import Scan, scan
from builderhelp.importer.site_ids import SiteIds
from builderhelp.importer.staging import Staging
from builderhelp.store.backends.database import Database
from builderhelp.store.records.imported_keys import all_blocks
from builderhelp.store.records.imports import ColumnTally, FileTally
from builderhelp.values.addresses import searched_fields
from builderhelp.values.classifier import Reading, decide, kind_of_column, misfits
from builderhelp.values.columns import TableColumn, columns_named, fold, joined_id
from builderhelp.values.conventions import FileTraits
from builderhelp.values.converter import spell
from builderhelp.values.survey import Survey
from builderhelp.values.wording import counted, some_of

READ_SHARE, STAGED_SHARE = 0.35, 0.65  # of an import's time, for the progress bar
_SKETCH = 16
_ZERO_DECIMALS = re.compile(r"\d{3,}\.0+")


class Intake(Struct, frozen=True, kw_only=True):
    plan: ImportPlan  # with any id rule that the file called for
    table: Table
    readings: Mapping[TableColumn, Reading]
    scanned: Scan
    labelling: Labelling
    tally: FileTally
    fenced: tuple[str, ...]
    ledger: Ledger
    new_ids: Mapping[str, set[str]]
    jobs: JobSheet
    searched: list[str]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]


async def load_parents(database: Database, parent: Parent, staging: Staging) -> None:
    record = row_type(parent.fields, object, "")
    decode: Callable[[bytes], list[Any]] = msgspec.json.Decoder(list[record]).decode  # type: ignore[valid-type]
    async for blocks in all_blocks(database, parent.generation.id):
        staging.add_parents(
            (joined_id(map(spell, astuple(row))), key, customer or "")
            for key, customer, body in blocks
            for row in decode(body)
        )


def take_in(
    plan: ImportPlan,
    paths: Sequence[Path],
    staging: Staging,
    site: SiteIds,
    owners: Owners,
    helper: Helper,
    progress: Progress,
    ask: AskToShow | None,
) -> Intake:
    ledger = Ledger()
    with _open(plan, paths) as table, tempfile.TemporaryFile() as spool:
        table, keys, named = _keyed(table, plan, site, ledger)
        declared, chosen = (
            declared_kinds(plan, table.columns, keys.all()),
            ChosenRows(plan, table.columns, ledger),
        )
        scanned = scan(
            table,
            keys,
            ledger,
            spool,
            helper,
            lambda done: progress("Reading", done * READ_SHARE),
            chosen,
            named,
            Positions(plan, table, staging.outlines, ledger),
        )
        chosen.refuse_doubts()
        if not plan.is_overlay:
            refuse_dates_as_ids(table.columns[keys.identifying()[0]], scanned.samples)
        readings = _readings(plan, scanned.surveys, declared, FileTraits(table.grid.dialect, table.where))
        ids = [table.columns[key] for key in keys.all()]
        kinds, notes = {column: reading.kind for column, reading in readings.items()}, list(table.grid.notes)
        if not plan.is_overlay:
            own = scanned.samples[table.columns[keys.identifying()[0]]]
            plan = _without_decimals(plan, own, site, notes)
        by_name = {column.field: kind for column, kind in kinds.items()}
        labelling = label_columns(plan, scanned.surveys, by_name, ids, ask)
        # The id's columns stay out, so that every row has a field ahead of its fence.
        fenced = fenced_fields(plan, labelling, [column for column in readings if ids and column not in ids])
        ordered_by = ordering_field(plan, labelling, kinds, notes)
        cover = [
            field_name(one) for one in (plan.definition.in_force_until, *(plan.definition.term or ())) if one
        ]
        encode = RowEncoder(table.columns, readings, ordered_by, fenced, cover)
        jobs = JobSheet(plan, keys, table.columns, scanned.batches())
        placer = Placer(plan, keys, site, staging, ledger, owners, jobs)
        without_end: list[int] = []
        for batch, encoded in helper.map(encode, scanned.batches()):
            for cell in encoded.odd_cells:
                ledger.note_odd(*cell)
            without_end += encoded.without_end
            placer.stage(batch, encoded.days, encoded.bodies)
            progress("Sorting", READ_SHARE + batch.done * (STAGED_SHARE - READ_SHARE))
    warnings = list(
        chosen.warnings(plan.earlier.tally.filtered if plan.earlier and plan.earlier.tally else {})
    )
    if without_end:
        (warnings if len(without_end) >= staging.counts.total() else notes).append(
            f"No in_force in {counted(len(without_end), 'row')} of {plan.found.name}, for lack of "
            "an end date or a term "
            f"that can be read: {some_of(map(table.where, without_end[:11]))}. "
            "If a column has it, add --map FIELD=COL."
        )
    surveyed = [one for one in readings if one not in ids or table.columns.index(one) == keys.customer]
    searched = searched_fields(table.columns, {one.field: cells for one, cells in scanned.samples.items()})
    borrowed = {one.field for one in ids if plan.jurisdiction == JOB or plan.parent}  # the job sheet has them
    return Intake(
        plan=plan,
        table=table,
        readings=readings,
        scanned=scanned,
        labelling=labelling,
        tally=FileTally(
            columns={one.field: _tally(plan, one, scanned, readings[one], labelling) for one in surveyed},
            ordered_by=ordered_by,
            ends_in_newline=table.grid.ends_in_newline,
            ends_short=scanned.ends_short,
            unusable_rows=sum(count for reason, count in ledger.counts.items() if reason not in LAYOUT),
            filtered=chosen.seen,
        ),
        fenced=tuple(fenced),
        ledger=ledger,
        new_ids=placer.new_ids,
        jobs=jobs,
        searched=[
            one
            for one in searched
            if ids and one in labelling.fields and (one not in borrowed or plan.found.name == JOB)
        ],
        notes=tuple(notes),
        warnings=tuple(warnings),
    )


def _open(plan: ImportPlan, paths: Sequence[Path]) -> AbstractContextManager[Table]:
    names, mapped = plan.key_names, plan.recipe.mapped
    customer = None if _may_lack_customer(plan) else mapped.get(names.customer or "", names.customer)
    wanted = [name for name in replace(names, customer=customer).wanted() if name != GROUP.heading]
    return open_table(paths, wanted, layout_of(plan.recipe), set(map(fold, filter(None, mapped.values()))))


def _may_lack_customer(plan: ImportPlan) -> bool:
    return plan.recipe.holders or bool(
        plan.parent and not plan.options.customer and plan.customer == plan.parent.customer
    )


def _keyed(
    table: Table, plan: ImportPlan, site: SiteIds, ledger: Ledger
) -> tuple[Table, KeyColumns, tuple[int, IdsInNames] | None]:
    """With its columns named and its groups' ids filled in; and any column of names that hold ids."""
    if plan.is_overlay:
        keys = KeyColumns(parcel=(), customer=None, jurisdiction=None, job=None)
        return replace(table, columns=as_known(table.columns, plan)), keys, None
    names, jurisdiction, is_grouped = plan.key_names, plan.jurisdiction or "", False
    if len(own := names.parcel or [names.job or ""]) == 1 and own[0]:
        table, is_grouped = with_groups(table, own[0], ledger)
    table = replace(table, columns=as_known(table.columns, plan))
    if _may_lack_customer(plan) and not columns_named(names.customer or "", table.columns):
        names = replace(names, customer=None)
    if plan.jurisdiction == BY_CUSTOMER and plan.options.jurisdiction and not plan.found.generations:
        refuse_overlooked_parcel(table.columns)
    keys = find_keys(table, names, lambda ids: len(site.known(jurisdiction, ids)))
    if keys.job is not None and (not keys.parcel or ":" in table.columns[keys.job].heading):
        # A job sheet's numbers are as it writes them, unless it says that they follow a name.
        is_sheet = plan.template is not None and plan.template.name == JOB
        is_plain = is_sheet and not is_grouped and ":" not in table.columns[keys.job].heading
        named = None if is_plain else (keys.job, IdsInNames(site, JOB))
    elif len(keys.parcel) == 1 and (is_grouped or ":" in table.columns[keys.parcel[0]].heading):
        named = keys.parcel[0], IdsInNames(site, jurisdiction)
    else:
        named = None
    return table, replace(keys, customer=None) if named and keys.customer == named[0] else keys, named


def _without_decimals(plan: ImportPlan, ids: Sequence[str], site: SiteIds, notes: list[str]) -> ImportPlan:
    """A database that keeps its ids as numbers writes each as `1000010010.00`."""
    recipe, jurisdiction = plan.recipe, plan.jurisdiction
    is_free = plan.options.id_rules is None and not (recipe.id_rules or recipe.via or plan.earlier)
    if not (
        is_free
        and jurisdiction
        and len(recipe.parcel) <= 1
        and ids
        and all(map(_ZERO_DECIMALS.fullmatch, ids))
    ):
        return plan
    if site.known(jurisdiction, ids):
        return plan
    notes.append(
        f'Each id ends as "{ids[0]}" does, so it is read with --id-rule {shlex.quote(NO_POINT_ZERO)}. '
        "To keep the zeros, give --id-rule trim."
    )
    return replace(plan, recipe=replace(recipe, id_rules=[NO_POINT_ZERO]))


def _readings(
    plan: ImportPlan, surveys: Mapping[TableColumn, Survey], declared: Mapping[str, Kind], file: FileTraits
) -> dict[TableColumn, Reading]:
    """A column keeps the type that it had, unless the file is forced in."""
    before = plan.earlier.kinds if plan.earlier and not plan.options.force else {}
    settled = {field: kind for field, kind in before.items() if kind != "unknown"} | dict(declared)
    kinds = {one: settled.get(one.field) or kind_of_column(one, survey) for one, survey in surveys.items()}
    return decide(surveys, kinds, {one: plan.conventions_of(one.field) for one in surveys}, file)


def _tally(
    plan: ImportPlan, column: TableColumn, scanned: Scan, reading: Reading, labelling: Labelling
) -> ColumnTally:
    survey = scanned.surveys[column]
    before = plan.tally_of(column.field) or ColumnTally()
    has_marks = reading.kind == "number" and survey.count(lambda form: form.ambiguous or len(form.marks) == 1)
    half = survey.forms().total() / 2
    is_share, is_money = (survey.count(attrgetter(sign)) > half for sign in ("percent", "money"))
    return ColumnTally(
        sign="percent" if is_share else "money" if is_money else None,
        filled=survey.voters(),
        misfits=misfits(survey, reading),
        amounts=survey.amounts,
        dates=reading.order or before.dates,
        decimal=reading.mark if has_marks else before.decimal,
        sketch=tuple(sorted({crc32(cell.encode()) >> 12 for cell in scanned.samples[column]})[:_SKETCH]),
        guessed_label=labelling.guessed.get(column.field),
    )
