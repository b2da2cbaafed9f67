"""A whole home: its name, its summary and its chapters."""

import math
from collections.abc import Mapping, Sequence

from msgspec import Struct

from builderhelp.api import LotMap, ParcelMatch
from builderhelp.api.ids import JOB
from builderhelp.presentation.cells import Style, heading_of
from builderhelp.presentation.chapters import Chapter, Records, chapter_of
from builderhelp.presentation.drawing import Drawing, drawing_of
from builderhelp.presentation.summary import Panel, panels_of
from builderhelp.values.addresses import OF_A_STREET, is_address, part_of
from builderhelp.values.wording import written_day

_PLACES = ("lot", "community", "subdivision")


class Name(Struct, frozen=True):
    title: str
    place: str
    number: str  # its parcel's or its job's, in words
    holders: str


class Home(Struct, frozen=True, kw_only=True):
    parcel_id: str
    name: Name
    today: str
    is_former: bool  # whether the reader held it once, and does no longer
    headline: Sequence[tuple[str, str]]
    panels: Sequence[Panel]
    drawing: Drawing | None
    every_chapter: Sequence[Chapter]

    @property
    def chapters(self) -> list[Chapter]:
        """Those with something to say."""
        return [
            one
            for one in self.every_chapter
            if one.rows or one.warning or (one.status == "empty" and one.records.note)
        ]

    def titles(self, status: str) -> list[str]:
        told = {one.name for one in self.chapters if status != "unavailable"}
        return [one.title for one in self.every_chapter if one.status == status and one.name not in told]


def name_of(match: ParcelMatch, known: Mapping[str, str] | None = None) -> Name:
    """`known` outranks the fields that a search shows."""
    fields = {**(known or {}), **(match.fields or {}), **(known or {})}
    where, _, local_id = match.parcel_id.partition(":")
    number = f"Job {local_id}" if where == JOB else f"Parcel {local_id}, {heading_of(where).title()}"
    place = ", ".join(
        f"Lot {fields[key]}" if key == "lot" and not fields[key].lower().startswith("lot") else fields[key]
        for key in _PLACES
        if key in fields
    )
    names = match.customer_names or {}
    holders = ", ".join(names[one] for one in match.customer_ids if one in names)
    if address := _address(fields):
        return Name(address, place, number, holders)
    if "lot" in fields:
        return Name(place, "", number, holders)
    return Name(number, place, "", holders)


def _address(fields: Mapping[str, str]) -> str:
    whole = (value for name, value in fields.items() if part_of(name) in ("address", "location"))
    parts = (
        value for part in (*OF_A_STREET, "unit") for name, value in fields.items() if part_of(name) == part
    )
    return next(whole, None) or " ".join(parts) or next(filter(is_address, fields.values()), "")


def home_of(
    match: ParcelMatch, sections: Sequence[Records], lot: LotMap | None, style: Style, *, is_former: bool
) -> Home:
    chapters = [chapter_of(records, style, match.customer_ids) for records in sections]
    chapters.sort(key=lambda one: math.inf if one.display.position is None else one.display.position)
    leading = [(one, one.rows[0]) for one in chapters if one.display.headline and one.rows]
    # A live source is not searched, so its address is in its rows alone.
    rows = [row for _, row in leading] + [
        one.rows[0] for one in chapters if one.name == "property" and one.rows
    ]
    known = {key: str(row[key]) for row in reversed(rows) for key in ("address", *_PLACES) if row.get(key)}
    return Home(
        parcel_id=match.parcel_id,
        name=name_of(match, known),
        today=written_day(style.today),
        is_former=is_former,
        headline=[
            (column.heading, cell.text)
            for chapter, row in leading
            for column, cell in chapter.leading(row)
            if column.name in chapter.display.lead
        ],
        panels=panels_of(chapters),
        drawing=drawing_of(lot, chapters) if lot else None,
        every_chapter=chapters,
    )
