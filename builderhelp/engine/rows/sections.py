"""Loads sections for one parcel or customer: one read of the store, and the live sources all at once."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import structlog
from msgspec import Raw

from builderhelp.api.errors import ToolError, Unavailable
from builderhelp.api.results import Section
from builderhelp.engine.block_format import EncodedRows, as_encoded, encode, exact_values
from builderhelp.engine.catalog.source import Computed, Fetched, Source, Stored
from builderhelp.engine.catalog.views import Key, Plan, SourceView, visible_rows
from builderhelp.engine.rows.filters import add_end_dates, mark_in_force
from builderhelp.engine.timeouts import within
from builderhelp.sources.lookups import blocks_of
from builderhelp.values.wording import timestamp

if TYPE_CHECKING:
    from builderhelp.engine.calls.call import Call
    from builderhelp.engine.calls.handles import Bound

log = structlog.get_logger()

_NOT_COVERED = "No source serves this jurisdiction."
_FORMER_OWNER = "As a former owner, you see only records that bear your customer id."

Live = dict[Key, Fetched | str]  # what each live source gave, or why it gave nothing


async def load(
    handle: Bound, plan: Plan, options: Mapping[str, Any] | None = None
) -> tuple[dict[str, Section], int]:
    """Whole sections, and an upper bound on the bytes of their rows. `options` go to a lookup."""
    call, standing = handle.call, handle.standing
    blocks: Sequence[Any] = ()
    if plan.generations:
        blocks = await call.services.records.blocks(plan.generations, handle.id)
    live: Live = {}
    if plan.live:
        if len(plan.live) == 1:
            live[plan.live[0]] = await fetch_live(handle, plan.live[0], options)
        else:
            answers = await asyncio.gather(*(fetch_live(handle, view, options) for view in plan.live))
            live = dict(zip(plan.live, answers, strict=True))
        for view, fetched in live.items():
            if not isinstance(fetched, str) and fetched.blocks:
                blocks = [*blocks, *((view, *block) for block in fetched.blocks)]
    shown = visible_rows(plan.views, blocks, call.admission.reach, standing, handle.suppressed)

    caveat = None if standing.current else _FORMER_OWNER
    sections: dict[str, Section] = {}
    size = 0
    for name, key, title, as_of, unfinished in plan.parts:
        if key in shown:
            joined = b",".join(shown[key])
            size += len(joined)
            section = Section("ok", EncodedRows(Raw(joined)), title, as_of, None, None, caveat)  # type: ignore[arg-type]
        else:
            section = Section("empty", [], title, as_of, None, None, caveat)
        if unfinished is not None:
            # Imported rows stay where a rename put them, even once its alias is removed.
            if unfinished.in_part and key not in shown and unfinished.leaves_out(handle.id):
                if name not in sections and key == plan.last_of(name):
                    sections[name] = _not_covered(call)
                continue
            section = _at_this_moment(call, section, unfinished, live.get(key))
            if unfinished.in_force_until is not None:
                size += len(encode(section.rows))
            if name in sections:
                section = _merged(sections[name], section)
        sections[name] = section
    for name in plan.not_covered:
        sections[name] = _not_covered(call)
    call.loaded.append(sections)
    return sections, size


def _not_covered(call: Call) -> Section:
    return Section("not_covered", [], "", timestamp(int(call.now)), reason=_NOT_COVERED)


def _unavailable(call: Call, title: str, reason: str) -> Section:
    call.fresh_until = 0
    return Section("unavailable", [], title, timestamp(int(call.now)), reason=reason)


def _at_this_moment(call: Call, section: Section, source: Source, fetched: Fetched | str | None) -> Section:
    """Whether a source is down or stale, how long its section holds, and what is in force."""
    stale_because = None
    if isinstance(fetched, str):
        return _unavailable(call, source.title, fetched)
    if fetched is not None:
        if fetched.outage is not None and not section.rows:
            return _unavailable(call, source.title, fetched.outage)
        section.as_of = timestamp(int(fetched.as_of))
        fresh_until, stale_because = fetched.fresh_until, fetched.stale_because
    else:
        fresh_until = math.inf if source.fresh_for is None else call.now + source.fresh_for
        if source.stale_after is not None and isinstance(source.origin, Stored):
            stale_at = source.origin.imported_at + source.stale_after
            if call.now < stale_at:
                fresh_until = min(fresh_until, stale_at)
            else:
                stale_because = "These rows are overdue for an update."
    if fresh_until < call.fresh_until:
        call.fresh_until = fresh_until
    if stale_because is not None:
        section.stale, section.reason = True, stale_because
    if source.in_force_until is not None:
        rows = section.rows = exact_values(section.rows)
        if source.term:
            add_end_dates(rows, source.term[0], source.term[1], source.in_force_until)
        mark_in_force(rows, source.in_force_until, call.today)
    return section


def _merged(first: Section, second: Section) -> Section:
    rows = as_encoded(first.rows, second.rows)
    down = [part for part in (first, second) if part.status == "unavailable"]
    return Section(
        "unavailable" if down else "ok" if rows else "empty",
        rows,
        first.source if second.source in first.source else f"{first.source}; {second.source}",
        min(first.as_of, second.as_of),
        reason=down[0].reason if down else first.reason or second.reason,
        stale=first.stale or second.stale,
    )


async def fetch_live(handle: Bound, view: SourceView, options: Mapping[str, Any] | None) -> Fetched | str:
    """A live source's rows, or the reason that it has none to give."""
    source, call = view.source, handle.call
    origin = source.origin
    assert not isinstance(origin, Stored)
    try:
        if not isinstance(origin, Computed):
            begun = call.fetching.pop((origin, handle.id), None) if call.fetching else None
            return await (begun or origin.fetch(handle.id))
        (parameter,) = origin.signature.handles.values()
        keywords = origin.signature.supplied(call)
        keywords[parameter.name] = handle.for_lookup(source)
        work: Any = origin.function(**keywords, **options) if options else origin.function(**keywords)
        rows = await within(call.admission.catalog.snapshot.timeouts.lookup_seconds, work)
        blocks = blocks_of(rows, origin.row_type, source.keyed_on, handle.id) if rows != [] else []
        return Fetched(blocks, call.now, call.now + (source.fresh_for or 0))
    except Unavailable as error:
        return str(error)
    except TimeoutError:
        log.warning("source timed out", source=source.name)
        return "The source did not answer in time. Try again later."
    except (Exception, SystemExit, asyncio.CancelledError) as error:
        task = asyncio.current_task()
        if task is not None and task.cancelling():
            raise
        if options and type(error) is ToolError:
            raise  # about the arguments that this caller gave
        # The text of an exception may hold a row, so the caller never reads it.
        log.exception("source failed", source=source.name)
        return "The source failed. The site's log has the cause."
