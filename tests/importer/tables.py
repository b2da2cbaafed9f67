"""Reads a file as an import does, up to the typed rows, without a site."""

import tempfile

from builderhelp.importer.formats.files import open_grid
from builderhelp.importer.formats.table import read_table
from builderhelp.importer.helper_process import Helper
from builderhelp.importer.key_columns import KeyNames, find_keys
from builderhelp.importer.report import Ledger
from builderhelp.importer.scanning import scan
from builderhelp.values.classifier import decide, kind_of_column
from builderhelp.values.conventions import Conventions, FileTraits
from builderhelp.values.converter import Converter

JOBS = """\
Job #,Subdivision,Homesite,Jobsite Address,APN,Floor Plan,Buyer,Contract Price
1041,Heron,11,114 Heron Way,101,Birch,"Ames, Jo","$410,000"
1042,Heron,12,116 Heron Way,102,Cedar,"Boyd, Al","$425,000"
1043,Teal,11,9 Teal Ln,,Alder,"Cruz, Eva","$399,000"
"""


def read(path, parcel="Parcel", sheet=None, kinds=None, ledger=None, **conventions):
    names = KeyNames(parcel=tuple(parcel.split(",")) if parcel else ())
    with open_grid(path, names.wanted(), sheet) as grid, tempfile.TemporaryFile() as spool:
        table = read_table(grid, names.wanted())
        keys = find_keys(table, names, lambda ids: 0)
        scanned = scan(table, keys, ledger or Ledger(), spool, Helper(), lambda done: None)
        kinds = {
            column: (kinds or {}).get(column.field) or kind_of_column(column, survey)
            for column, survey in scanned.surveys.items()
        }
        file = FileTraits(grid.dialect, table.where)
        readings = decide(scanned.surveys, kinds, dict.fromkeys(kinds, Conventions(**conventions)), file)
        rows = []
        for batch in scanned.batches():
            values = {
                column.field: Converter(reading)(batch.column(table.columns.index(column)))[0]
                for column, reading in readings.items()
            }
            for row in zip(*values.values(), strict=True):
                rows.append({field: value for field, value in zip(values, row, strict=True) if value != ""})
        return rows
