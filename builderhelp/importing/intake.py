"""From a file to staged rows: all of an import that only reads."""

import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import msgspec
from msgspec import Struct

from builderhelp.api.errors import SiteError
from builderhelp.importing.aside import Aside
from builderhelp.importing.fields import as_known, declared_kinds, fenced_fields, ordering_field
from builderhelp.importing.keys import CountKnown, find_keys, refuse_overlooked_parcel
from builderhelp.importing.ledger import Ledger
from builderhelp.importing.options import Progress
from builderhelp.importing.placing import Placer
from builderhelp.importing.plan import BY_CUSTOMER, Parent, Plan
from builderhelp.importing.reading.files import open_grid
from builderhelp.importing.reading.grid import spell
from builderhelp.importing.reading.headings import Column, columns_named
from builderhelp.importing.reading.table import read_table
from builderhelp.importing.row_encoding import RowEncoder
from builderhelp.importing.scan import scan
from builderhelp.importing.staging import Staging
from builderhelp.importing.values.readings import Conventions, Reading, decide
from builderhelp.loading.toml_file import BrokenPart
from builderhelp.store.database import Database
from builderhelp.store.imported_keys import all_blocks

READ_SHARE, STAGED_SHARE = 0.35, 0.65  # of an import's time, for the progress bar


class Intake(Struct, frozen=True, kw_only=True):
    readings: Mapping[Column, Reading]
    fenced: tuple[str, ...]
    ledger: Ledger
    place: str
    header_line: int
    rows_read: int
    new_ids: Mapping[str, set[str]]
    notes: tuple[str, ...]


@contextmanager
def blaming(name: str) -> Iterator[None]:
    """Puts a file's name before any fault that is found in it."""
    try:
        yield
    except BrokenPart:
        raise
    except SiteError as error:
        raise SiteError(f"{name}: {error}") from None


async def load_parents(database: Database, parent: Parent, staging: Staging) -> None:
    record = msgspec.defstruct("Record", [("number", object, "")], rename={"number": parent.field})
    decode: Callable[[bytes], list[Any]] = msgspec.json.Decoder(list[record]).decode  # type: ignore[valid-type]
    async for blocks in all_blocks(database, parent.generation.id):
        staging.add_parents(
            (spell(row.number), key, customer or "") for key, customer, body in blocks for row in decode(body)
        )


def take_in(
    plan: Plan,
    staging: Staging,
    renamed: Mapping[str, str],
    held: Collection[str],
    count_known: CountKnown,
    aside: Aside,
    progress: Progress,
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
        scanned = scan(table, keys, ledger, spool, aside, lambda done: progress("Reading", done * READ_SHARE))
        conventions = Conventions(dates=recipe.dates, decimal=recipe.decimal)
        live = plan.found.generations.values()
        numbers = {name for generation in live for name, kind in generation.kinds.items() if kind == "number"}
        readings = decide(scanned.surveys, declared, conventions, grid, numbers)
        fenced = fenced_fields(plan, readings, [table.columns[key] for key in keys.all()])
        encode = RowEncoder(table.columns, readings, ordering_field(plan, readings), fenced)
        placer = Placer(plan, keys, renamed, held, staging, ledger)
        for batch, encoded in aside.map(encode, scanned.batches()):
            for cell in encoded.odd_cells:
                ledger.note_odd(*cell)
            placer.stage(batch, encoded.days, encoded.bodies)
            progress("Sorting", READ_SHARE + batch.done * (STAGED_SHARE - READ_SHARE))
    return Intake(
        readings=readings,
        fenced=tuple(fenced),
        ledger=ledger,
        place=grid.place,
        header_line=table.header_line,
        rows_read=scanned.rows_read,
        new_ids=placer.new_ids,
        notes=grid.notes,
    )
