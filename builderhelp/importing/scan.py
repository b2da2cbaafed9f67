"""The first pass over a file: sift its rows, survey its columns, and keep the records for the second.

A column's type is known only at the file's end. The records wait on disk, so the file is read once.
"""

import pickle
from collections.abc import Callable, Iterator
from itertools import compress
from typing import IO

from msgspec import Struct

from builderhelp.engine.values.hints import hint_of
from builderhelp.importing.aside import Aside
from builderhelp.importing.keys import Keys
from builderhelp.importing.ledger import Ledger, Reason
from builderhelp.importing.reading.headings import Column
from builderhelp.importing.reading.table import JOINT, PackedBatch, Table
from builderhelp.importing.sifting import sift
from builderhelp.importing.staging import needing_room
from builderhelp.importing.values.survey import Survey, Surveyor


class Scan(Struct, frozen=True, kw_only=True):
    surveys: dict[Column, Survey]  # less the columns that have neither a heading nor a cell
    rows_read: int  # all but the header
    spooled: int
    spool: IO[bytes]

    def batches(self) -> Iterator[PackedBatch]:
        """The records again."""
        self.spool.seek(0)
        return (pickle.load(self.spool) for _ in range(self.spooled))


def scan(
    table: Table,
    keys: Keys,
    ledger: Ledger,
    spool: IO[bytes],
    aside: Aside,
    progress: Callable[[float], None],
) -> Scan:
    for line in table.lines_above:
        ledger.set_aside(line, Reason.TITLE)
    rows_read, spooled = len(table.lines_above), 0

    def records() -> Iterator[PackedBatch | None]:
        nonlocal rows_read, spooled
        for batch in table.batches:
            rows_read += len(batch.lines)
            progress(batch.done)
            ids = keys.ids(batch)
            if keep := sift(batch, ids, keys.identifying(), table.columns, ledger):
                batch, ids = batch.only(keep), list(compress(ids, keep))
            if ids:
                packed = PackedBatch(batch.lines, JOINT.join(ids), batch.texts, batch.done)
                with needing_room():
                    pickle.dump(packed, spool)
                    spool.flush()
                spooled += 1
                yield packed
        yield None

    surveyor = Surveyor([hint_of(one.heading, one.field) for one in table.columns], skipped=keys.all())
    (surveys,) = (found for _, found in aside.map(surveyor, records()) if found is not None)
    used = {
        column: survey
        for index, (column, survey) in enumerate(zip(table.columns, surveys, strict=True))
        if column.heading or survey.traits or index in keys.all()
    }
    return Scan(surveys=used, rows_read=rows_read, spooled=spooled, spool=spool)
