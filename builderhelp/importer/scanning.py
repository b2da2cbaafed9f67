"""The first pass over a file: it tells records from the rest, and surveys their columns.

A column's type is known only at the file's end. The records wait on disk, so the file is read once.
"""

import pickle
from collections.abc import Callable, Iterator
from itertools import compress
from typing import IO

from msgspec import Struct
from msgspec.structs import replace

from builderhelp.importer.batches import Surveyor
from builderhelp.importer.chosen_rows import ChosenRows
from builderhelp.importer.formats.table import Batch, PackedBatch, Table
from builderhelp.importer.helper_process import Helper
from builderhelp.importer.key_columns import KeyColumns
from builderhelp.importer.placement import NAMED
from builderhelp.importer.positions import Positions
from builderhelp.importer.printed_reports import IdsInNames
from builderhelp.importer.report import Ledger, Reason
from builderhelp.importer.row_filter import sift
from builderhelp.importer.staging import needing_room
from builderhelp.sources.templates.matching import Samples, samples_of
from builderhelp.values.columns import TableColumn
from builderhelp.values.headings import hint_of
from builderhelp.values.survey import JOINT, Survey


class Scan(Struct, frozen=True, kw_only=True):
    surveys: dict[TableColumn, Survey]  # less the columns that have neither a heading nor a cell
    samples: Samples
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
    chosen: ChosenRows | None = None,
    named: tuple[int, IdsInNames] | None = None,
    positions: Positions | None = None,
) -> Scan:
    """`named` is a column whose ids may stand within longer names."""
    for line in table.lines_above:
        ledger.set_aside(line, Reason.TITLE)
    taken, spooled, ends_short, samples = 0, 0, False, samples_of(table.columns, ())

    def records() -> Iterator[PackedBatch | None]:
        nonlocal taken, spooled, ends_short, samples
        for batch in table.batches:
            ends_short = ends_short if batch.ends_short is None else batch.ends_short
            progress(batch.done)
            ids = keys.ids(batch)
            if keys.all() and (keep := sift(batch, ids, keys, table.columns, ledger)):
                batch, ids = batch.only(keep), list(compress(ids, keep))
            if chosen and (keep := chosen.keep(batch)):
                batch, ids = batch.only(keep), list(compress(ids, keep))
            if positions and (keep := positions.keep(batch)):
                batch, ids = batch.only(keep), list(compress(ids, keep))
            if ids:
                if named:
                    batch, ids = _with_bare_ids(batch, keys, *named)
                samples = samples if taken else samples_of(table.columns, batch.columns)
                taken += len(ids)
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
    return Scan(
        surveys=used,
        samples=samples,
        rows_read=taken + ledger.counts.total(),
        ends_short=ends_short,
        spooled=spooled,
        spool=spool,
    )


def _with_bare_ids(batch: Batch, keys: KeyColumns, place: int, names: IdsInNames) -> tuple[Batch, list[str]]:
    """The stored cell loses the customer's name too, which a later owner would read."""
    split = names.split(batch.columns[place])
    columns, texts = list(batch.columns), list(batch.texts)
    columns[place] = [one for one, _ in split]
    texts[place] = JOINT.join(columns[place])
    batch = replace(batch, columns=columns, texts=texts)
    return batch, [
        f"{one}{NAMED}{name}" if name else one for one, (_, name) in zip(keys.ids(batch), split, strict=True)
    ]
