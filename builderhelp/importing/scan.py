"""The first pass over a file: sift its rows, survey its columns, and keep the records for the second.

A column's type is known only at the file's end. The records wait on disk, so the file is read once.
"""

import marshal
from collections.abc import Callable, Iterator
from itertools import compress
from typing import IO

from msgspec import Struct

from builderhelp.engine.values.hints import hint_of
from builderhelp.importing.keys import Keys
from builderhelp.importing.ledger import Ledger, Reason
from builderhelp.importing.reading.headings import Column
from builderhelp.importing.reading.table import JOINT, Batch, Table
from builderhelp.importing.sifting import sift
from builderhelp.importing.values.survey import Survey


class Scan(Struct, frozen=True, kw_only=True):
    surveys: dict[Column, Survey]  # less the columns that have neither a heading nor a cell
    rows_read: int  # all but the header
    records: int
    spool: IO[bytes]

    def batches(self) -> Iterator[tuple[Batch, list[str]]]:
        """The records again, with their ids as written."""
        self.spool.seek(0)
        seen = 0
        while size := int.from_bytes(self.spool.read(8)):
            lines, ids, columns = marshal.loads(self.spool.read(size))
            seen += len(lines)
            yield Batch(lines, [text.split(JOINT) for text in columns], seen / self.records), ids.split(JOINT)


def scan(
    table: Table, keys: Keys, ledger: Ledger, spool: IO[bytes], progress: Callable[[float], None]
) -> Scan:
    surveys = {column: Survey(hint_of(column.heading, column.field)) for column in table.columns}
    unkeyed = [(index, survey) for index, survey in enumerate(surveys.values()) if index not in keys.all()]
    for line in table.lines_above:
        ledger.set_aside(line, Reason.TITLE)
    rows_read, records = len(table.lines_above), 0
    for batch in table.batches:
        rows_read += len(batch.lines)
        progress(batch.done)
        ids = keys.ids(batch)
        if keep := sift(batch, ids, keys.identifying(), table.columns, ledger):
            batch, ids = batch.only(keep), list(compress(ids, keep))
        if not ids:
            continue
        records += len(ids)
        for index, survey in unkeyed:
            survey.add(batch.lines, batch.columns[index])
        packed = marshal.dumps((list(batch.lines), JOINT.join(ids), list(map(JOINT.join, batch.columns))))
        spool.write(len(packed).to_bytes(8) + packed)
    used = {column: survey for column, survey in surveys.items() if column.heading or survey.traits}
    return Scan(surveys=used, rows_read=rows_read, records=records, spool=spool)
