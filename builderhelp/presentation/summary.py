"""What a reader wants first: what is in force, what ends soon, and what is open."""

import re
from collections.abc import Iterator, Mapping, Sequence
from datetime import date

from msgspec import Struct

from builderhelp.api import Row, day_of, folded
from builderhelp.api.display import ANY_VALUE
from builderhelp.presentation.cells import Cell
from builderhelp.presentation.chapters import Chapter
from builderhelp.values.terms import IN_FORCE
from builderhelp.values.wording import counted, written_day

SOON_DAYS = 90
SHOWN_ITEMS = 6
_REMARK = re.compile(r" ?[-\N{EN DASH}:(/,].*", re.DOTALL)


class Item(Struct, frozen=True):
    name: str
    detail: str
    tag: Cell | None = None


class Panel(Struct, frozen=True):
    title: str
    items: Sequence[Item]  # the first few
    count: int
    sections: Sequence[str]  # the titles of those that hold the rest


def panels_of(chapters: Sequence[Chapter]) -> list[Panel]:
    """One with nothing in it is left out: a section that is down or hidden cannot show that there is none."""
    live = sorted(_in_force(chapters), key=lambda found: found[0] or date.max)
    opened = [(one, row) for one in chapters for row in one.rows if _is_open(one, row)]
    panels = [
        Panel(
            "In force",
            [_cover(*found) for found in live[:SHOWN_ITEMS]],
            len(live),
            list(dict.fromkeys(chapter.title for _, chapter, _ in live[SHOWN_ITEMS:])),
        ),
        Panel(
            "Open items",
            [_open_item(*found) for found in opened[:SHOWN_ITEMS]],
            len(opened),
            list(dict.fromkeys(chapter.title for chapter, _ in opened[SHOWN_ITEMS:])),
        ),
    ]
    return [panel for panel in panels if panel.count]


def _in_force(chapters: Sequence[Chapter]) -> Iterator[tuple[date | None, Chapter, Row]]:
    for chapter in chapters:
        if fields := chapter.records.end_fields:
            for row in chapter.rows:
                if row.get(IN_FORCE) is True:
                    yield next(filter(None, (day_of(row.get(one)) for one in fields)), None), chapter, row


def _cover(last_day: date | None, chapter: Chapter, row: Row) -> Item:
    told = (*chapter.records.end_fields, IN_FORCE)
    names = (cell.text for one, cell in chapter.leading(row) if one.name not in told)
    name = next(names, chapter.title)
    if last_day is None:
        return Item(name, "No end date")
    days = (last_day - chapter.style.today).days
    soon = Cell(f"Ends in {counted(days, 'day')}" if days else "Ends today", "late")
    return Item(name, f"Until {written_day(last_day)}", soon if days <= SOON_DAYS else None)


def _is_open(chapter: Chapter, row: Row) -> bool:
    when, unless = chapter.display.open_when, chapter.display.open_unless
    if when is None and unless is None:
        return False
    if unless and not any(column.name in unless for column in chapter.columns):
        return False  # nothing that this reader sees says whether it is done
    return (when is None or _has_any(row, when)) and not _has_any(row, unless or {})


def _has_any(row: Row, values: Mapping[str, Sequence[str]]) -> bool:
    return any(
        row.get(field) is not None and (ANY_VALUE in some or _is_among(row[field], some))
        for field, some in values.items()
    )


def _is_among(value: object, some: Sequence[str]) -> bool:
    """`Closed - no defect` is `Closed`."""
    return not {folded(value), folded(_REMARK.sub("", str(value)))}.isdisjoint(map(folded, some))


def _open_item(chapter: Chapter, row: Row) -> Item:
    cells = chapter.leading(row)
    tag = next((cell for column, cell in cells if column.format == "flag"), None)
    name, *rest = [
        f"{column.heading} {cell.text}" if column.format == "date" else cell.text
        for column, cell in cells
        if column.format != "flag"
    ] or [chapter.title]
    return Item(name, " · ".join([chapter.title, *rest]), tag)
