"""Whether a source answers, and whether its file fits what it holds."""

import time
from contextlib import aclosing
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from builderhelp.api import CannotList, Row, SourceDown
from builderhelp.sources.live.backend import BackEnd
from builderhelp.sources.live.client import LiveClient
from builderhelp.sources.live.retry import by_deadline
from builderhelp.sources.live.shape import Shape, joined
from builderhelp.values.columns import id_text

SAMPLE_ROWS = 20

# "broken" needs a change on this site; "down" may pass by itself; "untested" can be asked only for an id.
State = Literal["ok", "down", "broken", "untested"]


class Health(Struct, frozen=True, kw_only=True):
    """For operators: `detail` may name an internal address, though never a secret."""

    name: str
    state: State
    detail: str = ""
    warnings: list[str] = []
    milliseconds: int = 0


async def health_of(client: LiveClient, jurisdiction: str | None) -> Health:
    """Reads the description and a few rows afresh, within the source's deadline."""
    back_end, began = client.back_end, time.perf_counter()
    back_end.doubt_description()
    state: State = "ok"
    detail, warnings = "", []
    try:
        warnings = await by_deadline(back_end.timeout, lambda: _examine(back_end, jurisdiction))
    except CannotList:
        if client.last is None:
            state, detail = "untested", f"Try `builderhelp source test {client.name} ID`."
        elif client.last.fault is not None:
            state, detail = "down", client.last.fault.detail
    except SourceDown as fault:
        state, detail = "down" if fault.passing else "broken", fault.detail
    elapsed = round(1000 * (time.perf_counter() - began))
    return Health(name=client.name, state=state, detail=detail, warnings=warnings, milliseconds=elapsed)


async def _examine(back_end: BackEnd, jurisdiction: str | None) -> list[str]:
    shape = await back_end.shape()
    sample = replace(shape.query(), page_size=SAMPLE_ROWS, is_sample=True)
    async with aclosing(back_end.pages(shape, sample)) as pages:
        rows: list[Row] = (await anext(pages, []))[:SAMPLE_ROWS]
    warnings = []
    if shape.key_columns and all(column.indexed is False for column in shape.key_columns):
        warnings.append(f'"{shape.key_columns[0].name}" has no index, so each lookup reads the whole table.')
    if rows and shape.description.columns is None:
        unseen = [column for column in shape.columns if not any(column.name in row for row in rows)]
        if shape.key_columns and set(shape.key_columns) <= set(unseen):
            name = shape.key_columns[0].name
            raise back_end.spec.mismatch(f'No row of the source has "{name}".', "parcel", name)
        if names := [column.name for column in unseen if column in shape.fields.values()]:
            warnings.append(f"None of its first {len(rows)} rows has: {', '.join(names)}.")
    warnings += _unfindable(back_end, shape, rows, jurisdiction)[:1]
    return warnings


def _unfindable(back_end: BackEnd, shape: Shape, rows: list[Row], jurisdiction: str | None) -> list[str]:
    """Rows that a request for their own id would miss."""
    keys, found = back_end.spec.keys, []
    for row in rows:
        cells = shape.id_cells(row)
        if key := keys.key_of(cells, jurisdiction):
            matches = shape.query(keys.asked(key) or [""]).matches
            if not all(
                id_text(cell) == (id_text(match.number) if match.column.kind == "number" else match.text)
                for match, cell in zip(matches, cells, strict=False)
            ):
                found.append(
                    f'Asking for {key} would miss its row "{joined(cells)}". See id_rules and ask_as.'
                )
    return found
