"""A file held against the last of its source. An export that failed seldom says so itself."""

from collections.abc import Iterator, Mapping, Sequence

from builderhelp.api import Kind, SiteError, field_name
from builderhelp.importer.plan import ImportPlan
from builderhelp.places.grid import common
from builderhelp.store.records.imports import ColumnTally, FileTally, Generation
from builderhelp.values.columns import TableColumn, fold
from builderhelp.values.headings import hint_of, is_amount

ENOUGH = 5  # cells or parcels; fewer may come or go on any night
FORCE = "If that is meant, add --force."
_KINDS: dict[Kind, str] = {"number": "numbers", "date": "dates", "boolean": "true or false", "text": "words"}


def refuse_damaged(
    plan: ImportPlan, tally: FileTally, kinds: Mapping[TableColumn, Kind], jurisdictions: Mapping[str, int]
) -> None:
    """`jurisdictions` has the number of rows in each."""
    earlier = plan.earlier
    if plan.options.force or not plan.found.generations:
        return
    # Jurisdictions share their labels, so a new one's file is held against another's.
    faults = list(_doubled(plan, earlier or next(iter(plan.found.generations.values())), list(kinds)))
    if earlier and earlier.jurisdiction in jurisdictions:
        rows_gone = earlier.row_count - jurisdictions[earlier.jurisdiction]
        faults = [
            *cut_short(earlier.tally, tally, rows_gone),
            *_lost_columns(plan, earlier, tally, list(kinds), rows_gone),
            *_swapped(plan, earlier, tally),
            *faults,
        ]
    faults += _retyped(plan, earlier, tally, kinds) if earlier else ()
    if faults:
        raise SiteError(f"it looks damaged: {'; '.join(faults[:ENOUGH])}. Export it again. {FORCE}")


def refuse_lost_outlines(plan: ImportPlan, drafts: Sequence[Generation]) -> None:
    for draft in () if plan.options.force or plan.recipe.no_outlines else drafts:
        earlier, now = plan.found.generations.get(draft.jurisdiction), draft.layer
        if earlier is None or not (before := earlier.layer) or not before.count:
            continue
        count = now.count if now and now.has_areas >= before.has_areas else 0
        # Points in columns are held to the checks on columns.
        if not before.fields and count * earlier.row_count * 2 < before.count * draft.row_count:
            fault = f"only {count:,} of its rows have a shape, and {before.count:,} had"
            raise SiteError(f"it looks damaged: {fault}. Export it again with its geometry. {FORCE}")
        if now and now.has_areas and not (plan.options.crs or common(now.extent, before.extent)):
            fault = "its shapes lie nowhere near those that it had"
            raise SiteError(
                f"it looks damaged: {fault}. Check its projection, or name it with --crs. {FORCE}"
            )


def stray_overlay(drafts: Sequence[Generation], others: Sequence[tuple[str, Generation]]) -> Iterator[str]:
    """A wrong projection puts a map somewhere else, and says nothing."""
    for draft in drafts:
        if draft.layer and draft.layer.is_overlay and draft.layer.count:
            layers = (one.layer for _, one in others if one.jurisdiction == draft.jurisdiction)
            extents = [one.extent for one in layers if one and one.has_areas and not one.is_overlay]
            if extents and not any(common(one, draft.layer.extent) for one in extents):
                yield f"The overlay lies outside every outline of {draft.jurisdiction}. Check its projection."


def cut_short(before: FileTally | None, now: FileTally, rows_gone: int) -> Iterator[str]:
    if now.ends_short and not (before.ends_short if before else now.ends_in_newline or rows_gone <= 0):
        yield "its last line has too few cells, as if it was cut short"
    elif before and before.ends_in_newline and not now.ends_in_newline:
        yield "its last line lacks the final newline that the last file had, as if it was cut short"


def _served(plan: ImportPlan, earlier: Generation) -> list[str]:
    served = map(field_name, filter(None, [*plan.definition.fields, plan.definition.customer]))
    return [field for field in dict.fromkeys(served) if field in earlier.kinds]


def _doubled(plan: ImportPlan, earlier: Generation, columns: list[TableColumn]) -> Iterator[str]:
    present = {column.field: column for column in columns}
    for field in filter(present.__contains__, _served(plan, earlier)):
        heading = present[field].heading
        twins = [one.field for one in columns if heading and fold(one.heading) == fold(heading)]
        if any(twin not in earlier.kinds for twin in twins):
            yield f'more columns are headed "{heading}" than before, so its label may fall on another'
        elif f"{field}_2" in earlier.kinds and f"{field}_2" not in present:
            yield f'fewer columns are headed "{heading}" than before, so its label may fall on another'


def _lost_columns(
    plan: ImportPlan, earlier: Generation, tally: FileTally, columns: list[TableColumn], rows_gone: int
) -> Iterator[str]:
    present = {column.field: column for column in columns}
    for field in _served(plan, earlier):
        if field not in present:
            new = [f'"{one.heading}"' for one in columns if one.heading and one.field not in earlier.kinds]
            yield f"the column {field} is gone" + f" (new: {', '.join(new[:ENOUGH])})" * bool(new)
        elif earlier.row_count and field in tally.columns and not tally.columns[field].filled:
            if before := plan.tally_of(field):
                # A closing date goes with the closed claims that had one.
                went_with_rows = rows_gone > 0 and before.filled * 2 < earlier.row_count
                was_filled = before.filled >= min(ENOUGH, max(2, earlier.row_count)) and not went_with_rows
            else:
                was_filled = _had_cells(plan, earlier, field)
            if was_filled:
                yield f'the column "{present[field].heading}" is now empty'


def _swapped(plan: ImportPlan, earlier: Generation, tally: FileTally) -> Iterator[str]:
    """Cells that lie under another's heading take its label too."""
    before = {field: set(one.sketch) for field, one in earlier.tally.columns.items()} if earlier.tally else {}
    for field in filter(before.__contains__, _served(plan, earlier)):
        now = set(tally.columns[field].sketch) if field in tally.columns else set()
        if len(now) < 3 or not before[field] or len(now & before[field]) * 4 > len(now):
            continue
        for other, cells in before.items():
            has_left = other not in tally.columns or len(
                cells.intersection(tally.columns[other].sketch)
            ) * 2 < len(cells)
            if other != field and len(now & cells) * 2 > len(now) and has_left:
                yield f"the column {field} has the cells that {other} had"


def _had_cells(plan: ImportPlan, earlier: Generation, field: str) -> bool:
    """Without a tally, only a type that its cells gave it says so."""
    is_declared = field in map(field_name, plan.definition.types) or is_amount(field)
    return earlier.kinds[field] != "unknown" and not is_declared


def _retyped(
    plan: ImportPlan, earlier: Generation, tally: FileTally, kinds: Mapping[TableColumn, Kind]
) -> Iterator[str]:
    served = _served(plan, earlier)
    for column, kind in kinds.items():
        now, before = tally.columns.get(column.field), plan.tally_of(column.field)
        if not now or column.field not in served or kind != earlier.kinds[column.field] or kind not in _KINDS:
            continue
        is_many = now.misfits >= ENOUGH or now.misfits * 2 > now.filled
        # Without a tally, a column of words may always have held codes.
        usual = _share(before) if before and before.filled else 1.0 if kind == "text" else 0.25
        leeway = (
            0.85 if hint_of(column.heading, column.field) == "identifier" else 0.25
        )  # codes may be digits
        if is_many and _share(now) > usual + leeway:
            how = " in one order (see --dates)" if kind == "date" else ""
            yield f'"{column.heading}" held {_KINDS[kind]}{how}, and {_share(now):.0%} of its cells do not'


def _share(column: ColumnTally) -> float:
    return column.misfits / (column.filled or 1)
