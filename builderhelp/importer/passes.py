"""The two passes over a file: one surveys its columns, and the other converts and places its rows.

A column's type is known only at the file's end. The records wait on disk, so the file is read once.
"""

import pickle
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from itertools import compress
from typing import IO, Any

import msgspec
from msgspec import Struct

from builderhelp.api import Kind
from builderhelp.importer.batches import RowEncoder, Surveyor
from builderhelp.importer.fields import as_known, declared_kinds
from builderhelp.importer.formats.files import open_grid
from builderhelp.importer.formats.table import PackedBatch, Table, read_table
from builderhelp.importer.helper_process import Helper
from builderhelp.importer.key_columns import KeyColumns, find_keys, refuse_overlooked_parcel
from builderhelp.importer.labels import Labelling, fenced_fields, label_columns, ordering_field
from builderhelp.importer.options import AskToShow, Progress
from builderhelp.importer.owners import Owners
from builderhelp.importer.placement import Placer
from builderhelp.importer.plan import BY_CUSTOMER, ImportPlan, Parent
from builderhelp.importer.report import LAYOUT, Ledger, Reason
from builderhelp.importer.row_filter import sift
from builderhelp.importer.staging import Staging, needing_room
from builderhelp.store.backends.database import Database
from builderhelp.store.records.imported_keys import all_blocks
from builderhelp.store.records.imports import ColumnTally, FileTally
from builderhelp.values.classifier import Reading, decide, kind_of_column, misfits
from builderhelp.values.columns import CountKnown, TableColumn, columns_named
from builderhelp.values.conventions import FileTraits
from builderhelp.values.converter import spell
from builderhelp.values.headings import hint_of
from builderhelp.values.survey import JOINT, Survey


class Scan(Struct, frozen=True, kw_only=True):
    surveys: dict[TableColumn, Survey]  # less the columns that have neither a heading nor a cell
    rows_read: int  # all but the header
    ends_short: bool
    spooled: int
    spool: IO[bytes]

    def batches(self) -> Iterator[PackedBatch]:
        """The records again."""
        self.spool.seek(0)
        return (pickle.load(self.spool) for _ in range(self.spooled))


def scan(
    table: Table,
    keys: KeyColumns,
    ledger: Ledger,
    spool: IO[bytes],
    helper: Helper,
    progress: Callable[[float], None],
) -> Scan:
    for line in table.lines_above:
        ledger.set_aside(line, Reason.TITLE)
    rows_read, spooled, ends_short = len(table.lines_above), 0, False

    def records() -> Iterator[PackedBatch | None]:
        nonlocal rows_read, spooled, ends_short
        for batch in table.batches:
            rows_read += len(batch.lines)
            ends_short = ends_short if batch.ends_short is None else batch.ends_short
            progress(batch.done)
            ids = keys.ids(batch)
            if keep := sift(batch, ids, keys, table.columns, ledger):
                batch, ids = batch.only(keep), list(compress(ids, keep))
            if ids:
                packed = PackedBatch(batch.lines, JOINT.join(ids), batch.texts, batch.done)
                with needing_room():
                    pickle.dump(packed, spool)
                    spool.flush()
                spooled += 1
                yield packed
        yield None

    hints = [hint_of(one.heading, one.field) for one in table.columns]
    if keys.customer is not None:
        hints[keys.customer] = "identifier"
    surveyor = Surveyor(hints, skipped=keys.all() - {keys.customer})
    (surveys,) = (found for _, found in helper.map(surveyor, records()) if found is not None)
    used = {
        column: survey
        for index, (column, survey) in enumerate(zip(table.columns, surveys, strict=True))
        if column.heading or survey.traits or index in keys.all()
    }
    return Scan(surveys=used, rows_read=rows_read, ends_short=ends_short, spooled=spooled, spool=spool)


READ_SHARE, STAGED_SHARE = 0.35, 0.65  # of an import's time, for the progress bar


class Intake(Struct, frozen=True, kw_only=True):
    readings: Mapping[TableColumn, Reading]
    surveys: Mapping[TableColumn, Survey]
    labelling: Labelling
    tally: FileTally
    fenced: tuple[str, ...]
    ledger: Ledger
    place: str
    header_line: int
    rows_read: int
    new_ids: Mapping[str, set[str]]
    notes: tuple[str, ...]


async def load_parents(database: Database, parent: Parent, staging: Staging) -> None:
    record = msgspec.defstruct("Record", [("number", object, "")], rename={"number": parent.field})
    decode: Callable[[bytes], list[Any]] = msgspec.json.Decoder(list[record]).decode  # type: ignore[valid-type]
    async for blocks in all_blocks(database, parent.generation.id):
        staging.add_parents(
            (spell(row.number), key, customer or "") for key, customer, body in blocks for row in decode(body)
        )


def take_in(
    plan: ImportPlan,
    staging: Staging,
    renamed: Mapping[str, str],
    held: Collection[str],
    owners: Owners,
    count_known: CountKnown,
    helper: Helper,
    progress: Progress,
    ask: AskToShow | None,
) -> Intake:
    names, recipe, ledger = plan.key_names, plan.recipe, Ledger()
    # A record that hangs off a customer's is that customer's too, without a column to say so.
    inherits = plan.parent is not None and not plan.options.customer and plan.customer == plan.parent.customer
    wanted = [name for name in names.wanted() if not (inherits and name == names.customer)]
    with open_grid(plan.options.file, wanted, recipe.sheet) as grid, tempfile.TemporaryFile() as spool:
        table = read_table(grid, wanted)
        table = msgspec.structs.replace(table, columns=as_known(table.columns, plan))
        if inherits and not columns_named(names.customer or "", table.columns):
            names = msgspec.structs.replace(names, customer=None)
        if plan.jurisdiction == BY_CUSTOMER and plan.options.jurisdiction and not plan.found.generations:
            refuse_overlooked_parcel(table.columns)
        keys = find_keys(table, names, count_known)
        declared = declared_kinds(plan, table.columns, keys.all())
        scanned = scan(
            table, keys, ledger, spool, helper, lambda done: progress("Reading", done * READ_SHARE)
        )
        readings = _readings(plan, scanned.surveys, declared, FileTraits(grid.dialect, grid.place))
        ids = [table.columns[key] for key in keys.all()]
        kinds, notes = {column: reading.kind for column, reading in readings.items()}, list(grid.notes)
        by_name = {column.field: kind for column, kind in kinds.items()}
        labelling = label_columns(plan, scanned.surveys, by_name, ids, ask)
        # The id's columns stay out, so that every row has a field ahead of its fence.
        fenced = fenced_fields(plan, labelling, [column for column in readings if column not in ids])
        ordered_by = ordering_field(plan, labelling, kinds, notes)
        encode = RowEncoder(table.columns, readings, ordered_by, fenced)
        placer = Placer(plan, keys, renamed, held, staging, ledger, owners)
        for batch, encoded in helper.map(encode, scanned.batches()):
            for cell in encoded.odd_cells:
                ledger.note_odd(*cell)
            placer.stage(batch, encoded.days, encoded.bodies)
            progress("Sorting", READ_SHARE + batch.done * (STAGED_SHARE - READ_SHARE))
    if owners.contested:
        staging.add(plan.jurisdiction or BY_CUSTOMER, owners.settled(by_name))
    surveyed = [one for one in readings if one not in ids or table.columns.index(one) == keys.customer]
    return Intake(
        readings=readings,
        surveys=scanned.surveys,
        labelling=labelling,
        tally=FileTally(
            columns={
                one.field: _tally(plan, one, scanned.surveys[one], readings[one], labelling)
                for one in surveyed
            },
            ordered_by=ordered_by,
            ends_in_newline=grid.ends_in_newline,
            ends_short=scanned.ends_short,
            unusable_rows=sum(count for reason, count in ledger.counts.items() if reason not in LAYOUT),
            resold=frozenset(owners.resold),
        ),
        fenced=tuple(fenced),
        ledger=ledger,
        place=grid.place,
        header_line=table.header_line,
        rows_read=scanned.rows_read,
        new_ids=placer.new_ids,
        notes=(*notes, *owners.notes),
    )


def _readings(
    plan: ImportPlan, surveys: Mapping[TableColumn, Survey], declared: Mapping[str, Kind], file: FileTraits
) -> dict[TableColumn, Reading]:
    """A column keeps the type that it had, unless the file is forced in."""
    before = plan.earlier.kinds if plan.earlier and not plan.options.force else {}
    settled = {field: kind for field, kind in before.items() if kind != "unknown"} | dict(declared)
    kinds = {one: settled.get(one.field) or kind_of_column(one, survey) for one, survey in surveys.items()}
    return decide(surveys, kinds, {one: plan.conventions_of(one.field) for one in surveys}, file)


def _tally(
    plan: ImportPlan, column: TableColumn, survey: Survey, reading: Reading, labelling: Labelling
) -> ColumnTally:
    before = plan.tally_of(column.field) or ColumnTally()
    has_marks = reading.kind == "number" and survey.count(lambda form: form.ambiguous or len(form.marks) == 1)
    return ColumnTally(
        filled=survey.voters(),
        misfits=misfits(survey, reading),
        amounts=survey.amounts,
        dates=reading.order or before.dates,
        decimal=reading.mark if has_marks else before.decimal,
        guessed_label=labelling.guessed.get(column.field),
    )
