"""The invented builder's own records of a home, in the columns of each template."""

from datetime import date, timedelta
from decimal import Decimal
from typing import Any

import msgspec

from builderhelp.demo.county import Rows
from builderhelp.demo.homes import (
    CUSTOMERS,
    HOMES,
    LIVED_IN,
    MILESTONES,
    RESOLD,
    SECOND_OWNER,
    UNDER_WAY,
    Home,
)
from builderhelp.engine.calls.dispatch import run_tool
from builderhelp.site.open_site import OpenSite

# Numbers from 555-0100 to 555-0199 are kept for fiction.
_BUILDER = ("Juniper Ridge Homes", "555-0100")
_PLUMBER = ("Bluegill Plumbing", "555-0111")
_HEATING = ("Thermal Fox Heating", "555-0112")
_TRADES = (
    ("Framing", ("Truebeam Carpentry", "555-0113"), "Walls, floors and roof trusses", "Framing", 48_200),
    ("Plumbing", _PLUMBER, "Pipes, fixtures and the water heater", "Rough-ins", 21_750),
    ("Heating and cooling", _HEATING, "Furnace, air conditioner and ducts", "Rough-ins", 18_900),
    ("Electrical", ("Glowworm Electric", "555-0114"), "Panel, wiring and lights", "Rough-ins", 16_400),
    ("Painting", ("Second Coat Painters", "555-0115"), "Inside and out", "Finishes", 11_300),
)
_PAINTS = (
    ("Morning Fog", "LP-204"),
    ("Sage Leaf", "LP-318"),
    ("Oat Milk", "LP-112"),
    ("Harbor Blue", "LP-540"),
)
_CHANGES = (
    ("Gas line to the patio", "Foundation", Decimal("640.10"), Decimal("411.37")),
    ("Extra window in the study", "Framing", Decimal("1275.20"), Decimal("868.43")),
    ("Credit: owner supplies the dining light", "Drywall", Decimal("-180.00"), Decimal("-122.59")),
)
_EQUIPMENT = (
    ("Water heater", "Garage", "Emberline", "EW-50G", _PLUMBER, 6),
    ("Furnace", "Basement", "Northwick", "NF-960", _HEATING, 10),
    ("Dishwasher", "Kitchen", "Clearbrook", "CD-24S", _PLUMBER, 1),
)
_HOUSE_WARRANTIES = (
    ("Workmanship", "Finishes, doors, trim and paint", 1),
    ("Systems", "Plumbing, wiring, heating and cooling", 2),
    ("Structure", "Foundation and load-bearing frame", 10),
)
_DRAWS = (("Foundation", 20), ("Framing", 25), ("Drywall", 25), ("Finishes", 20), ("Closing", 10))


def job(home: Home, today: date) -> Rows:
    started, closing = home.day(today, "Permits"), home.day(today, "Closing")
    yield home.job, home.lot, home.community, home.address, home.plan, home.stage, started, closing


def schedule(home: Home, today: date) -> Rows:
    for order, milestone in enumerate(MILESTONES):
        done = home.done(today, milestone)
        days_late = 30 if home.is_one_in(3) else order % 3 if done else 0
        yield milestone, home.day(today, milestone, -days_late), done


def selections(home: Home, today: date) -> Rows:
    if home.customer is None:
        return
    for turn, room in enumerate(("Kitchen", "Living room", "Main bedroom")):
        color, code = _PAINTS[(home.job + turn + 1) % len(_PAINTS)]
        yield home.customer, room, "Paint", "Wall paint", "Lanternfish", color, code, "Eggshell", None, 310
    for choice in (
        ("Kitchen", "Counter", "Quartz, 3 cm", "Stonewren", "Glacier", "SW-77", "Polished", 4200, 2875),
        ("Primary bath", "Tile", "Porcelain, 12 x 24", "Kilnhouse", "Dove", "KH-1224", "Matte", 1350, 905),
        ("Living room", "Flooring", "White oak, 7 in", "Tallgrain", "Natural", "TG-7N", "Satin", 6800, 4615),
    ):
        yield home.customer, *choice


def change_orders(home: Home, today: date) -> Rows:
    for number, (change, milestone, price, cost) in enumerate(_CHANGES, 1):
        if home.customer and (day := home.done(today, milestone)):
            yield home.customer, f"{home.job}-{number}", change, day, price, cost, "Approved"
    if home.customer:
        yield home.customer, f"{home.job}-9", "Swimming pool", None, 50_000, 41_000, "Declined"


def equipment(home: Home, today: date) -> Rows:
    if day := home.done(today, "Finishes"):
        for item, place, make, model, installer, _ in _EQUIPMENT:
            model = model.replace("EW-50G", "EW-65H") if home.is_one_in(2) or home.is_one_in(3) else model
            yield home.customer, item, place, make, model, f"{model[:2]}{home.job * 7919}", day, *installer


def warranties(home: Home, today: date) -> Rows:
    if closed := home.done(today, "Closing"):
        for item, covers, years in _HOUSE_WARRANTIES:
            yield home.customer, item, covers, *_BUILDER, closed, years, None
        for line, (item, _, make, _, _, years) in enumerate(_EQUIPMENT):
            yield home.customer, item, "Parts", make, f"555-013{line}", closed, years, None


def claims(home: Home, today: date) -> Rows:
    reported = home.day(today, "Closing", 90)
    if (closed := reported + timedelta(days=9)) < today:
        claim = ("Pantry door", "Sticks in wet weather", "Repaired", "Planed and rehung")
        yield home.customer, f"W-{home.job}", reported, *claim, closed, 145
    if home.has_passed("Closing") and home.is_one_in(5):
        opened = today - timedelta(days=min(home.job % 37, home.age - MILESTONES["Closing"]))
        status = "Open" if home.is_one_in(2) else "Scheduled"
        yield (
            home.customer,
            f"W-{home.job + 1000}",
            opened,
            "Roof",
            "Drips at the vent",
            status,
            None,
            None,
            None,
        )


def maintenance(home: Home, today: date) -> Rows:
    if home.has_passed("Closing"):
        yield home.customer, "Furnace", "Change the filter", "Every 3 months", "16 x 25 x 1, MERV 11"
        yield home.customer, "Water heater", "Flush the tank", "Every year", "A condition of its warranty"
        yield home.customer, "Gutters", "Clear them", "Spring and autumn", "Keeps water from the foundation"


def contacts(home: Home, today: date) -> Rows:
    for customer in filter(None, (home.customer, SECOND_OWNER if home is RESOLD else None)):
        name = CUSTOMERS[customer]
        email = f"{name.split()[-1].lower()}@example.com"
        yield customer, "Owner", name, None, f"555-01{int(customer[-2:]) + 50}", email
        yield customer, "Warranty desk", "Dana Brook", *_BUILDER, "warranty@example.com"


def trades(home: Home, today: date) -> Rows:
    for trade, (company, phone), work, milestone, amount in _TRADES:
        if home.has_passed(milestone):
            yield trade, company, work, phone, f"EX-{phone[-3:]}", amount


def draws(home: Home, today: date) -> Rows:
    if home.customer is None:
        return
    loan = 400_000 + home.job % 50 * 3_700
    for number, (milestone, percent) in enumerate(_DRAWS, 1):
        paid = home.done(today, milestone)
        yield home.customer, number, milestone, "Paid" if paid else "Scheduled", paid, loan * percent // 100


def lien_waivers(home: Home, today: date) -> Rows:
    for number, (milestone, _) in enumerate(_DRAWS, 1):
        is_missing = home is UNDER_WAY and milestone == "Finishes"  # for a lender's agent to find
        is_missing |= home.is_one_in(7) and milestone == "Drywall"
        if home.customer and (day := home.done(today, milestone)) and not is_missing:
            kind = "Unconditional final" if milestone == "Closing" else "Unconditional progress"
            yield home.customer, number, _BUILDER[0], kind, day, None


SECTIONS = {
    section.__name__: section
    for section in (
        job,
        schedule,
        selections,
        change_orders,
        equipment,
        warranties,
        claims,
        maintenance,
        contacts,
        trades,
        draws,
        lien_waivers,
    )
}


# Each item, who is to do it, and in how many days.
_PUNCH_LISTS = {
    UNDER_WAY: (
        ("Fit ground-fault outlets in the garage", "Glowworm Electric", 2),
        ("Touch up the paint in the stairwell", "Second Coat Painters", 6),
        ("Caulk the primary bath tub", "Bluegill Plumbing", 9),
    ),
    LIVED_IN: (("Reseed the side yard", "Juniper Ridge Homes", 45),),
    **{
        home: (
            ("Stop the drip under the sink", _PLUMBER[0], home.job % 9 - 4),
            ("Fill nail pops", _BUILDER[0], 14),
        )
        for home in HOMES
        if home.has_passed("Finishes") and home.age < 400 and home.is_one_in(2)
    },
}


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
