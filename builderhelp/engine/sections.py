"""Loads sections for one parcel or customer: one read of the store, and the live sources all at once."""

from __future__ import annotations

import asyncio
import math
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import structlog

from builderhelp.api.errors import ToolError, Unavailable
from builderhelp.api.results import Section
from builderhelp.engine.encoding import exact_values
from builderhelp.engine.lookups import blocks_of
from builderhelp.engine.plans import Plan
from builderhelp.engine.projection import SourceView
from builderhelp.engine.refining import add_end_dates, mark_in_force
from builderhelp.engine.sources import Block, Computed, Fetched, Stored
from builderhelp.engine.waiting import within
from builderhelp.engine.wording import timestamp

if TYPE_CHECKING:
    from builderhelp.engine.call import Call
    from builderhelp.engine.handles import Bound

log = structlog.get_logger()

_NOT_COVERED = "No source serves this jurisdiction."
_FORMER_OWNER = "As a former owner, you see only records that bear your customer id."


async def load(
    handle: Bound, plan: Plan, options: Mapping[str, Any] | None = None
) -> tuple[dict[str, Section], int]:
    """Whole sections, and an upper bound on the bytes of their rows. `options` go to a lookup."""
    call = handle.call
    stored: dict[int, list[Block]] = {}
    size = 0
    if plan.generations:
        for generation, customer, body in await call.services.records.blocks(plan.generations, handle.id):
            size += len(body)
            if generation in stored:
                stored[generation].append((customer, body))
            else:
                stored[generation] = [(customer, body)]
    live = await _fetch_all(handle, plan.live, options) if plan.live else {}

    reach, standing, suppressed = call.admission.reach, handle.standing, handle.suppressed
    caveat = None if standing.current else _FORMER_OWNER
    sections: dict[str, Section] = {}
    for name, parts in plan.parts:
        section = None
        for view, generation, title, as_of, ages in parts:
            fetched = None if generation else live[view]
            if isinstance(fetched, str):
                part = _unavailable(call, title, fetched)
            else:
                if fetched is None:
                    blocks: Sequence[Block] = stored.get(generation, ())
                else:
                    blocks, as_of = fetched.blocks, timestamp(int(fetched.as_of))
                    for _, body in blocks:
                        size += len(body)
                rows = view.rows(blocks, reach, standing, suppressed)
                part = Section("ok" if rows else "empty", rows, title, as_of, None, None, caveat)
                if ages:
                    _apply_time(call, part, view, fetched)
                    if fetched is not None and fetched.outage is not None and not rows:
                        part = _unavailable(call, title, fetched.outage)
            section = part if section is None else _merged(section, part)
        if section is None:
            section = Section("not_covered", [], "", timestamp(int(call.now)), reason=_NOT_COVERED)
        sections[name] = section
    call.loaded.append(sections)
    return sections, size


def _unavailable(call: Call, title: str, reason: str) -> Section:
    call.fresh_until = 0
    return Section("unavailable", [], title, timestamp(int(call.now)), reason=reason)


def _apply_time(call: Call, section: Section, view: SourceView, fetched: Fetched | None) -> None:
    """What depends on the moment: how long a section holds, whether it is stale, and what is in force."""
    source, stale_because = view.source, None
    if fetched is not None:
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
        if source.term and any(field.name == source.in_force_until for field in view.fields):
            add_end_dates(rows, source.term[0], source.term[1], source.in_force_until)
        mark_in_force(rows, source.in_force_until, call.today)


def _merged(first: Section, second: Section) -> Section:
    rows = first.rows + second.rows
    down = [part for part in (first, second) if part.status == "unavailable"]
    return Section(
        "unavailable" if down else "ok" if rows else "empty",
        rows,
        first.source if second.source in first.source else f"{first.source}; {second.source}",
        min(first.as_of, second.as_of),
        reason=down[0].reason if down else first.reason or second.reason,
        stale=first.stale or second.stale,
    )


async def _fetch_all(
    handle: Bound, views: tuple[SourceView, ...], options: Mapping[str, Any] | None
) -> dict[SourceView, Fetched | str]:
    if len(views) == 1:
        return {views[0]: await fetch_live(handle, views[0], options)}
    answers = await asyncio.gather(*(fetch_live(handle, view, options) for view in views))
    return dict(zip(views, answers, strict=True))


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
        rows = await within(call.admission.catalog.snapshot.limits.lookup_seconds, work)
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
