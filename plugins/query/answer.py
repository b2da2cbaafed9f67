"""Runs a query, and makes one page of its answer: the rows that fit, and what they do and do not show."""

from typing import Annotated, Any, Literal

from msgspec import Raw, Struct

from builderhelp import RESULT_BYTES, Context, describe

from .conditions import parcel_ids_in
from .page import Page, check_unchanged, encoded, mark
from .query import Query, Question
from .tables import Tables, encode
from .totals import ONLY_ID

_MIN_PAGE_ROWS = 5
_MOST_HINTED = 3  # fields
_MOST_REASONS = 8
_WRAPPING_BYTES = 300


class Answer(Struct, omit_defaults=True, kw_only=True):
    status: Literal["ok", "truncated", "no_match", "empty", "unavailable"]
    columns: list[str]
    rows: list[list[Any]]
    total: Annotated[int, describe("Rows or groups on all pages")]
    as_of: str
    values: Annotated[
        dict[str, Any] | None, describe("What the filtered text fields hold, in how many rows")
    ] = None
    left_out: Annotated[dict[str, Any] | None, describe("Cells and parcels that could not be judged")] = None
    reason: str | None = None
    stale: bool | None = None
    next_cursor: str | None = None


async def answer(
    context: Context, question: Question, limit: int, purpose: str, cursor: str | None
) -> Answer:
    """Each page runs the query again, so that any worker can serve it."""
    start, last_mark = context.position(purpose, cursor, tuple[int, str]) if cursor else (0, "")
    async with context.scan() as scan:
        tables = Tables(scan, context.today)
        tables.open(question.section, question.sections())
        typed = {id: None for node in question.nodes() for id in parcel_ids_in(node) or ()}
        tables.parcels_named = await scan.parcels_named(list(typed))
        query = Query(tables, question)
        page = Page(query.order, start, limit)
        await query.run(page)
        getters, id_field = [value.get for _, value in query.columns], tables.main.id_field
        ids: list[str | None] = []
        lines: list[bytes] = []
        size = 0
        async for row in query.shown(page.rows()):
            if size < 2 * RESULT_BYTES:
                ids.append(row[id_field if query.groups is None else ONLY_ID])
                lines.append(encoded(getters, row, RESULT_BYTES // _MIN_PAGE_ROWS))
                size += len(lines[-1])
        if not cursor:
            tables.check_presumed()
        # A home's row may show its buyer's records, and a buyer's row shows their homes.
        is_linked = any(table.id_field != id_field for table in tables)
        kind = scan.sections[question.section]
        links = {id: await scan.linked(kind, id) if is_linked else [] for id in set(ids) if id}

    result = _without_rows(tables, query, page.total)
    if cursor:
        if result.status == "unavailable" and not lines:
            return result
        check_unchanged(last_mark, page.total, lines)
        del ids[0], lines[0]
        result.values = None  # as on the first page
    room, count = RESULT_BYTES - _WRAPPING_BYTES - len(encode(result)), 0
    while count < len(lines) and ((room := room - len(lines[count]) - 1) >= 0 or not count):
        count += 1
    result.rows = _as_sent(b"[%b]" % b",".join(lines[:count]))
    own = dict.fromkeys(filter(None, ids[:count]))
    linked = dict.fromkeys(other for id in own for other in links[id])
    for parcel in own if kind == "parcel_id" else linked:
        context.note_access(parcel, None)
    for customer in linked if kind == "parcel_id" else own:
        context.note_access(None, customer)
    if start + count < page.total:
        result.status = "truncated" if result.status == "ok" else result.status
        result.next_cursor = context.cursor(purpose, (start + count, mark(page.total, lines[count - 1])))
    return result


def _as_sent(json: bytes) -> Any:
    """It was cut to its caller as it was read. As a dictionary, a cell could be taken for a record's id."""
    return Raw(json)


def _without_rows(tables: Tables, query: Query, total: int) -> Answer:
    reasons = list(tables.reasons)[:_MOST_REASONS]
    missed = [typed[:40] for typed, found in tables.parcels_named.items() if not found]
    if missed:
        reasons.append(
            f"No such parcel was found: {', '.join(missed[:_MOST_REASONS])}. find_parcels gives ids."
        )
    held = {
        tables.label(table, field): shown
        for table in tables
        for field, values in table.held.items()
        if (shown := values.shown())
    }
    result = Answer(
        status="ok",
        columns=[name for name, _ in query.columns],
        rows=[],
        total=total,
        as_of=tables.as_of,
        values=_as_sent(encode(dict(list(held.items())[:_MOST_HINTED]))) if held else None,
        left_out=_as_sent(encode(left_out)) if (left_out := tables.left_out()) else None,
        stale=tables.is_stale or None,
    )
    # Old rows that stand in for a source that is down cannot show that it has no such row.
    is_unread = tables.stands_in or any(table.unjudged and table.unjudged == table.asked for table in tables)
    is_unread |= bool(tables.main.unjudged) and not query.has_rows
    if tables.is_down or (is_unread and not total):
        result.status = "unavailable"
        reasons.insert(0, "Not all records could be read: more may exist, and a total may be short.")
    elif not total:
        result.status = "no_match" if query.has_rows else "empty"
        if query.has_rows:
            passed = f"{query.matched:,} rows passed where, but no group passed having."
            reasons.insert(
                0, passed if query.matched else f"{tables.main.name} has rows, but none passed where."
            )
    result.reason = " ".join(reasons) or None
    return result
