"""A parcel's open todos, as a section of its packet."""

from operator import itemgetter
from typing import Annotated

from msgspec import Meta, Struct

from builderhelp import Context, Display, Parcel, label, lookup

from .projects import SECTION
from .todos import is_overdue

_FEW = 200
_OPEN = (
    "SELECT p.made_at, t.number, t.title, t.notes, t.deadline, t.assignee, p.title AS project, "
    "p.id AS project_id, t.id, t.version, p.customer "
    "FROM tick_projects p JOIN tick_todos t ON t.project_id = p.id "
    "WHERE p.parcel = :parcel AND p.deleted_on IS NULL AND t.done = 0"
)
_PARCELS = "SELECT DISTINCT parcel FROM tick_projects WHERE parcel IS NOT NULL AND deleted_on IS NULL"
_OLDEST_FIRST = itemgetter(0, 1)
_FIRST_FEW = f"{_OPEN} LIMIT {_FEW}"
_DISPLAY = Display(
    source="The builder's punch list",
    position=100,
    lead=("title", "deadline", "overdue"),
    omit=("project_id", "todo_id", "version"),
    headings={"title": "Item", "deadline": "Due", "assignee": "Assigned to", "project": "List"},
    formats={"overdue": "flag"},
    open_unless={},
)


class OpenItem(Struct):
    title: str
    notes: str | None
    deadline: Annotated[str, Meta(extra_json_schema={"format": "date"})] | None
    overdue: bool
    assignee: str | None
    project: str
    project_id: str
    todo_id: str
    version: Annotated[int, label("open")]
    customer_id: str | None


async def _parcels(context: Context) -> list[str]:
    return [parcel for (parcel,) in await context.database.fetch(_PARCELS)]


@lookup(scope="checklist:read", section=SECTION, fresh_for="1m", title="Tick", ids=_parcels, display=_DISPLAY)
async def get_punch_list(parcel: Parcel, context: Context) -> list[OpenItem]:
    """A home's punch list: open todos, oldest first. Tick one off with write_todo."""
    rows = await context.database.fetch_few(_FIRST_FEW, parcel=parcel.id)
    if len(rows) == _FEW:
        rows = await context.database.fetch(_OPEN, parcel=parcel.id)
    # Sorted here, since setting up SQLite's sorter takes as long as the rest of a read that finds nothing.
    return [
        OpenItem(title, notes, deadline, is_overdue(deadline, context.today), *rest)
        for _, _, title, notes, deadline, *rest in sorted(rows, key=_OLDEST_FIRST)
    ]
