"""The demo's builder, customers and homes. All of them are invented."""

from datetime import date, timedelta

from msgspec import Struct

BUILDER = "Juniper Ridge Homes (invented)"
JURISDICTION = "example"

# Days from a home's start to the end of each stage.
MILESTONES = {
    "Permits": 0,
    "Foundation": 25,
    "Framing": 70,
    "Rough-ins": 100,
    "Drywall": 125,
    "Finishes": 170,
    "Final inspection": 200,
    "Closing": 210,
}

CUSTOMERS = {
    "C-101": "Erik Lindqvist",
    "C-102": "Priya Patel",
    "C-103": "Linh Nguyen",
    "C-104": "Ngozi Abara",
    "C-105": "June Whitfield",
    "C-106": "Wei Chen",
    "C-107": "Ana Rivera",
    "C-108": "Marta Kowalski",
    "C-109": "Chidi Okafor",
    "C-110": "Zoé Moreau",
    "C-111": "Samir Haddad",
}
_FIRST_PLAIN_JOB = 1101
_PLAIN_BUYERS = [
    f"{given} {family}"
    for family in ("Delgado", "Fontaine", "Ishikawa", "Mbeki", "Sorensen", "Vasquez")
    for given in ("Amara", "Bruno", "Celia", "Dmitri", "Esme", "Felix")
]
CUSTOMERS |= {f"C-{112 + number}": name for number, name in enumerate(_PLAIN_BUYERS)}


class Home(Struct, frozen=True):
    job: int
    lot: str
    address: str
    plan: str
    age: int  # days since work began; negative until it does
    customer: str | None
    number: str | None  # the county's, once it has given one
    community: str = "Heron Meadows"

    def is_one_in(self, count: int) -> bool:
        """Spreads an oddity among the homes that have no story of their own."""
        return self.job >= _FIRST_PLAIN_JOB and self.job % count == 0

    @property
    def parcel_id(self) -> str:
        return f"{JURISDICTION}:{self.number}" if self.number else f"job:{self.job}"

    @property
    def stage(self) -> str:
        return next((name for name in MILESTONES if not self.has_passed(name)), "Closed")

    def has_passed(self, milestone: str) -> bool:
        return self.age >= MILESTONES[milestone]

    def day(self, today: date, milestone: str, later: int = 0) -> date:
        return today + timedelta(days=MILESTONES[milestone] + later - self.age)

    def done(self, today: date, milestone: str) -> date | None:
        return self.day(today, milestone) if self.has_passed(milestone) else None


RESOLD = Home(1007, "7", "106 Heron Way", "Alder", 1700, "C-101", "0417-007")
SECOND_OWNER, RESOLD_DAYS_AGO = "C-102", 300
LIVED_IN = Home(1024, "11", "114 Heron Way", "Birch", 620, "C-107", "0417-011")
NEXT_DOOR = Home(1021, "12", "116 Heron Way", "Cedar", 700, "C-106", "0417-012")
UNDER_WAY = Home(1035, "14", "9 Kingfisher Ct", "Cedar", 185, "C-109", "0417-014")
SPLIT_TRACT = f"{JURISDICTION}:0417-030"
SPLIT_LOTS = (
    Home(1038, "30A", "41 Teal Ln", "Alder", 110, "C-110", "0417-031"),
    Home(1039, "30B", "43 Teal Ln", "Alder", 80, None, "0417-032"),
)
_PLANS = ("Alder", "Birch", "Cedar")
_STREETS = (("Otter Creek", "Millrace Rd"), ("Foxglove Park", "Bramble Ave"))
_PLAIN_HOMES = [
    Home(
        _FIRST_PLAIN_JOB + number,
        str(41 + number),
        f"{301 + 2 * number} {_STREETS[number % 2][1]}",
        _PLANS[number % 3],
        round(15 + 1.25 * (36 - number) ** 2),  # the builder has grown, so more of them are recent
        f"C-{112 + number}",
        f"0522-{41 + number:03}",
        _STREETS[number % 2][0],
    )
    for number in range(len(_PLAIN_BUYERS))
]
# In the county's records, and none of the builder's.
OTHER_PARCELS = tuple(
    Home(
        2001 + n,
        str(101 + n),
        f"{501 + 2 * n} Quarry Ln",
        _PLANS[n % 3],
        300 + 41 * n,
        None,
        f"0108-{n + 1:03}",
        "Stonecut",
    )
    for n in range(60)
)
HOMES = (
    RESOLD,
    Home(1011, "8", "108 Heron Way", "Birch", 1250, "C-103", "0417-008"),
    Home(1015, "5", "102 Heron Way", "Cedar", 980, "C-104", "0417-005"),
    Home(1018, "2", "2028 Barracks Rd", "Custom", 850, "C-105", "0233-118", "Old Town"),
    NEXT_DOOR,
    LIVED_IN,
    Home(1030, "15", "11 Kingfisher Ct", "Birch", 260, "C-108", "0417-015"),
    UNDER_WAY,
    *SPLIT_LOTS,
    Home(1040, "21", "6 Plover Dr", "Cedar", 45, "C-103", "0417-021"),
    Home(1042, "3", "", "Birch", -30, "C-111", None, "Larkspur Hill"),
    *_PLAIN_HOMES,
)
