"""`query_records`: one question across all the homes that a caller reaches."""

import asyncio
import hashlib
from decimal import localcontext
from typing import Annotated, Any, Literal

from msgspec import Meta, Raw, Struct

from builderhelp import RESULT_BYTES, Context, SectionName, Tool, describe, hookimpl, tool

from .conditions import parcel_ids_in
from .grammar import parse_condition, parse_items, parser
from .page import Page, check_unchanged, encoded, mark
from .query import Query, Question
from .tables import Tables, encode
from .totals import ONLY_ID

MAX_TEXT = 4000
MAX_PAGE_ROWS = 1000
_DIGITS = 1000  # enough that no sum is rounded, whatever numbers a back end sends
_MIN_PAGE_ROWS = 5
_MOST_HINTED = 3  # fields
_MOST_REASONS = 8
_WRAPPING_BYTES = 300

Condition = Annotated[str, Meta(max_length=MAX_TEXT)]
Items = Annotated[list[Annotated[str, Meta(max_length=300)]], Meta(max_length=60)]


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


@tool(scope=None, read_only=True, unconfined=True)
async def query_records(
    context: Context,
    section: SectionName,
    where: Annotated[
        Condition,
        describe(
            "SQL-like: = != < > between in contains like, is null, and/or/not. 'Text' ignores case. "
            "end_date < today + 60; month(f) = '2026-03'. Other sections on the same parcel: "
            "job.community = 'Elm'; exists(job); "
            "not exists(lien_waivers where draw_number = this.draw_number)"
        ),
    ]
    | None = None,
    select: Annotated[
        Items, describe("Fields, job.address, price - cost, count(*), count(distinct f), sum, avg, min, max")
    ]
    | None = None,
    group_by: Annotated[Items, describe("Fields, job.community, month(f), year(f), parcel_id")] | None = None,
    having: Condition | None = None,
    order_by: Annotated[Items, describe('Such as "sum(price) desc"')] | None = None,
    limit: Annotated[int, Meta(ge=1)] | None = None,
    cursor: Annotated[str, Meta(max_length=500)] | None = None,
) -> Answer:
    """Search, list, count or total records across all homes in one call. Our own homes are those in job.

    Check `values` for spellings that your filter missed.
    """
    if not parser.cache_info().currsize:
        await asyncio.to_thread(parser)
    arguments = encode([section, where, select, group_by, having, order_by])
    purpose = f"query {hashlib.blake2b(arguments).hexdigest()}"
    start, last_mark = context.position(purpose, cursor, tuple[int, str]) if cursor else (0, "")
    with localcontext(prec=_DIGITS):
        async with context.scan() as scan:
            question = Question(
                section,
                parse_condition("where", where) if where and where.strip() else None,
                parse_items("select", select),
                parse_items("group_by", group_by),
                parse_condition("having", having) if having and having.strip() else None,
                parse_items("order_by", order_by),
            )
            tables = Tables(scan, context.today)
            await tables.open(section, question.sections())
            typed = {id: None for node in question.nodes() for id in parcel_ids_in(node) or ()}
            tables.parcels_named = await scan.parcels_named(list(typed))
            query = Query(tables, question)
            page = Page(query.order, start, min(limit or MAX_PAGE_ROWS, MAX_PAGE_ROWS))
            await query.run(page)
            getters, id_field = [value.get for _, value in query.columns], tables.main.id_field
            ids, lines = [], []
            async for row in query.shown(page.rows()):
                ids.append(row[id_field if query.groups is None else ONLY_ID])
                lines.append(encoded(getters, row, RESULT_BYTES // _MIN_PAGE_ROWS))

    answer = _answer(tables, query, page.total)
    if cursor:
        if answer.status == "unavailable":
            return answer
        check_unchanged(last_mark, page.total, lines)
        del ids[0], lines[0]
    room = RESULT_BYTES - _WRAPPING_BYTES - len(encode(answer))
    count = 0
    while count < len(lines) and ((room := room - len(lines[count]) - 1) >= 0 or not count):
        count += 1
    answer.rows = _as_sent(b"[%b]" % b",".join(lines[:count]))
    for id in filter(None, dict.fromkeys(ids[:count])):
        context.note_access(*((id, None) if id_field == "parcel_id" else (None, id)))
    if start + count < page.total:
        answer.status = "truncated" if answer.status == "ok" else answer.status
        answer.next_cursor = context.cursor(purpose, (start + count, mark(page.total, lines[count - 1])))
    return answer


def _as_sent(json: bytes) -> Any:
    """It was cut to its caller as it was read. As a dictionary, a cell could be taken for a record's id."""
    return Raw(json)


def _answer(tables: Tables, query: Query, total: int) -> Answer:
    """All but its rows."""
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
    answer = Answer(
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
    if tables.is_down or (is_unread and not total):
        answer.status = "unavailable"
        reasons.insert(0, "Not all records could be read: more may exist, and a total may be short.")
    elif not total:
        answer.status = "no_match" if tables.main.rows_read else "empty"
        if tables.main.rows_read:
            passed = f"{query.matched:,} rows passed where, but no group passed having."
            reasons.insert(
                0, passed if query.matched else f"{tables.main.name} has rows, but none passed where."
            )
    answer.reason = " ".join(reasons) or None
    return answer


@hookimpl
def builderhelp_tools() -> list[Tool]:
    return [query_records]
