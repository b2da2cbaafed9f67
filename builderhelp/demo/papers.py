"""The invented builder's files and punch lists."""

from collections.abc import Iterator
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import msgspec

from builderhelp.demo.homes import CUSTOMERS, HOMES, LIVED_IN, UNDER_WAY, Home
from builderhelp.engine.calls.dispatch import run_tool
from builderhelp.site.open_site import OpenSite

_INVENTED = "This document is invented, for BuilderHelp's demo."
_MANUALS = {
    "Furnace": "Northwick NF-960. Change the 16 x 25 x 1 filter every 3 months. If the light blinks three "
    "times, clear the intake pipe, then switch the furnace off and on.",
    "Water heater": "Emberline EW-50G. Keep it at 120 F. Flush the tank once a year.",
}
# Each item, who is to do it, and in how many days.
_PUNCH_LISTS = {
    UNDER_WAY: (
        ("Fit ground-fault outlets in the garage", "Glowworm Electric", 2),
        ("Touch up the paint in the stairwell", "Second Coat Painters", 6),
        ("Caulk the main bath tub", "Bluegill Plumbing", 9),
    ),
    LIVED_IN: (("Reseed the side yard", "Juniper Ridge Homes", 45),),
}


def _documents(home: Home) -> Iterator[tuple[str, str]]:
    yield "shared/Plans", f"The {home.plan} plan: two floors, a basement and a two-car garage."
    yield "shared/Survey", f"Lot {home.lot}, {home.community}. A 10 ft drainage easement runs along the rear."
    yield "shared/Association rules", "Fences may be up to 4 ft high. Ask before you change an outside color."
    yield "Bid comparison", "For staff alone: three framing bids, of which the lowest was taken."
    if home.has_passed("Finishes"):
        for item, advice in _MANUALS.items():
            yield f"shared/Manuals/{item} manual", advice
    if home.customer:
        agreement = f"{CUSTOMERS[home.customer]} buys lot {home.lot}, {home.community}."
        yield f"customers/{home.customer}/Purchase agreement", agreement


def write_documents(root: Path) -> None:
    for home in HOMES:
        for name, text in _documents(home):
            path = root.joinpath(*home.parcel_id.split(":"), f"{name}.md")
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"# {path.stem}\n\n{_INVENTED}\n\n{text}\n", encoding="utf-8")


async def write_punch_lists(site: OpenSite, today: date) -> None:
    """Through the checklist's own tools, as the office."""
    call = await site.call_as("office")

    async def run(tool: str, **arguments: object) -> Any:
        output = await run_tool(call, call.admission.catalog.tool(tool), msgspec.json.encode(arguments))
        return msgspec.json.decode(output.structured or b"")

    for home, items in _PUNCH_LISTS.items():
        project = await run("create_project", title=f"Punch list, lot {home.lot}", parcel_id=home.parcel_id)
        for title, assignee, days in items:
            due = today + timedelta(days=days)
            await run(
                "write_todo", project_id=project["project_id"], title=title, assignee=assignee, deadline=due
            )
