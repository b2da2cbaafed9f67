"""Makes sections of a caller's rows: their status, their age, and how long they may be cached."""

from __future__ import annotations

from msgspec import Raw

from builderhelp.api import Section
from builderhelp.engine.block_format import EncodedRows, as_encoded
from builderhelp.engine.call_state import CallState
from builderhelp.engine.catalog.source import Fetched
from builderhelp.engine.rows.reader import Reached, VisibleRows
from builderhelp.values.wording import timestamp

_NOT_COVERED = "No source serves this jurisdiction."
FORMER_OWNER = "As a former owner, you see only records that bear your customer id."


def sections_of(reached: Reached, rows: VisibleRows) -> tuple[dict[str, Section], int]:
    """Whole sections, and the bytes of their rows."""
    call, shown = reached.call, rows.shown
    caveat = None if reached.standing.current else FORMER_OWNER
    sections: dict[str, Section] = {}
    size = 0
    for name, key, title, as_of, is_finished in rows.plan.parts:
        if key in shown:
            joined = b",".join(shown[key])
            size += len(joined)
            section = Section("ok", EncodedRows(Raw(joined)), title, as_of, None, None, caveat)  # type: ignore[arg-type]
        else:
            section = Section("empty", [], title, as_of, None, None, caveat)
        if not is_finished:
            if key in rows.fetched:
                section = _dated(call, section, rows.fetched[key])
            if name in sections:
                section = merged(sections[name], section)
        sections[name] = section
    for name in rows.plan.not_covered:
        sections[name] = Section("not_covered", [], "", timestamp(int(call.now)), reason=_NOT_COVERED)
    call.loaded.append(sections)
    return sections, size


def _unavailable(call: CallState, title: str, reason: str) -> Section:
    call.fresh_until = 0
    return Section("unavailable", [], title, timestamp(int(call.now)), reason=reason)


def _dated(call: CallState, section: Section, fetched: Fetched | str) -> Section:
    """Whether a source is down or stale, and how long its section holds."""
    if isinstance(fetched, str):
        return _unavailable(call, section.source, fetched)
    if fetched.outage is not None and not section.rows:
        return _unavailable(call, section.source, fetched.outage)
    section.as_of = timestamp(int(fetched.as_of))
    if fetched.not_covered is not None:
        section.status, section.reason = "not_covered", fetched.not_covered
    elif fetched.caveat is not None:
        section.reason = fetched.caveat
    if fetched.fresh_until < call.fresh_until:
        call.fresh_until = fetched.fresh_until
    if fetched.stale_because is not None:
        section.stale, section.reason = True, fetched.stale_because
        if fetched.not_covered or fetched.caveat:
            section.reason += f" {fetched.not_covered or fetched.caveat}"
    return section


def merged(first: Section, second: Section) -> Section:
    if "not_covered" in (first.status, second.status):  # an overlay of somewhere else
        return first if second.status == "not_covered" else second
    rows = as_encoded(first.rows, second.rows)
    # What one map lacks is beside the point where another has rows.
    reasons = (part.reason for part in (first, second) if part.rows or part.stale or not rows)
    down = [part for part in (first, second) if part.status == "unavailable"]
    return Section(
        "unavailable" if down else "ok" if rows else "empty",
        rows,
        first.source if second.source in first.source else f"{first.source}; {second.source}",
        min(first.as_of, second.as_of),
        reason=down[0].reason if down else next(filter(None, reasons), None),
        stale=first.stale or second.stale,
    )
