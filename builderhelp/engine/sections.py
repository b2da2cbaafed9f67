"""Loads sections for one parcel or customer: one read of the store, and the live sources all at once."""

from __future__ import annotations

import asyncio
import math
import time
from collections.abc import Mapping
from functools import lru_cache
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

if TYPE_CHECKING:
    from builderhelp.engine.handles import Bound

log = structlog.get_logger()

_FORMER_OWNER = "As a former owner, you see only records that bear your customer id."


@lru_cache(maxsize=1024)
def timestamp(at: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(at))


async def load(
    handle: Bound, plan: Plan, options: Mapping[str, Any] | None = None
) -> tuple[dict[str, Section], int]:
    """Whole sections, and an upper bound on the bytes of their rows. `options` go to a lookup."""
    call = handle.call
    stored: dict[int, list[Block]] = {}
    if plan.generations:
        for generation, customer, body in await call.services.records.blocks(plan.generations, handle.id):
            if generation in stored:
                stored[generation].append((customer, body))
            else:
                stored[generation] = [(customer, body)]
    live = await _fetch_all(handle, plan.live, options) if plan.live else {}

    sections, size = {}, 0
    for name, views in plan.sections:
        section = None
        for view in views:
            origin = view.source.origin
            if type(origin) is Stored:
                fetched = _imported(view, origin, stored.get(origin.generation, []), call.now)
            else:
                fetched = live[view]
            if isinstance(fetched, Fetched):
                part = _visible_part(handle, view, fetched)
                for block in fetched.blocks:
                    size += len(block[1])
            else:
                call.fresh_until = 0
                part = Section("unavailable", [], view.source.title, timestamp(int(call.now)), reason=fetched)
            section = part if section is None else _merged(section, part)
        sections[name] = section or Section(
            "not_covered", [], "", timestamp(int(call.now)), reason="No source serves this jurisdiction."
        )
    call.loaded.append(sections)
    return sections, size


def _imported(view: SourceView, origin: Stored, blocks: list[Block], now: float) -> Fetched | str:
    source = view.source
    fetched = Fetched(
        blocks, origin.imported_at, now + source.fresh_for if source.fresh_for is not None else math.inf
    )
    if source.stale_after is not None:
        stale_at = origin.imported_at + source.stale_after
        if now < stale_at:
            fetched.fresh_until = min(fetched.fresh_until, stale_at)
        else:
            fetched.stale_because = "These rows are overdue for an update."
    return fetched


def _visible_part(handle: Bound, view: SourceView, fetched: Fetched) -> Section:
    call, source = handle.call, view.source
    rows = view.rows(fetched.blocks, call.admission.reach, handle.standing, handle.suppressed)
    if source.in_force_until is not None:
        rows = exact_values(rows)
        if source.term and any(field.name == source.in_force_until for field in view.fields):
            add_end_dates(rows, *source.term, source.in_force_until)
        mark_in_force(rows, source.in_force_until, call.today)
    if fetched.fresh_until < call.fresh_until:
        call.fresh_until = fetched.fresh_until
    section = Section("ok" if rows else "empty", rows, source.title, timestamp(int(fetched.as_of)))
    if fetched.stale_because is not None:
        section.stale, section.reason = True, fetched.stale_because
    elif not handle.standing.current:
        section.reason = _FORMER_OWNER
    return section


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
            return await origin.fetch(handle.id)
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
