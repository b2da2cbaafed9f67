"""A site of invented records that are hard to set out: long names, many rows, markup and odd cells."""

import csv
import json
import re
from datetime import UTC, datetime, timedelta
from html import unescape

import pytest

from builderhelp.testing import ScratchSite
from tests.oauth.flows import Person

MARKUP = "<script>document.title='ran'</script><img src=x onerror=alert(1)>\"'{{ 7 * 7 }}"
LONG_NAME = (
    "Wolfeschlegelsteinhausenbergerdorff-Featherstonehaugh & Daughters Heating, Ventilation and Cooling"
)
ADDRESS = "12345 Llanfairpwllgwyngyllgogerychwyrndrobwllllantysiliogogogoch Boulevard"
PAGE = "<html><script>document.title='ran'</script>The gutters need clearing each autumn.</html>"
HOME = "test:1"


def day(days):
    return datetime.now(UTC).date() + timedelta(days)


def box(west, south, east, north, **properties):
    corners = [(west, south), (east, south), (east, north), (west, north), (west, south)]
    ring = [[-79 + x / 10_000, 38 + y / 10_000] for x, y in corners]
    geometry = {"type": "Polygon", "coordinates": [ring]}
    return {"type": "Feature", "properties": properties, "geometry": geometry}


def import_map(site, name, features, *options):
    file = site.folder.parent / f"{name}.geojson"
    file.write_text(json.dumps({"type": "FeatureCollection", "features": features}))
    site.run(
        "import",
        file,
        "--as",
        name,
        "--jurisdiction=test",
        "--public-record",
        "--scope=property:read",
        *options,
    )


def import_template(site, name, heading, *rows, options=()):
    with (file := site.folder.parent / f"{name}.csv").open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows([heading.split(","), *rows])
    site.run("import", file, "--template", name, "--jurisdiction=test", *options)


@pytest.fixture(scope="session")
def awkward(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("awkward") / "site") as site:
        site.write("builderhelp.toml", f'name = "Oak & <Elm> {LONG_NAME}"')
        import_template(
            site,
            "job",
            "Parcel,Job number,Lot,Community,Address,Plan,Stage",
            ["1", "1041", "14", "Heron Meadows", ADDRESS, MARKUP, "Closed"],
            ["", "1042", "", "", "", "Birch", "Permits"],
            ["2", "1043", "15", "Heron Meadows", "", "Birch", "Framing"],
        )
        site.run("customer", "add", "ann", "--name", LONG_NAME)
        site.add_customer("ann", HOME)
        site.add_customer("bob", "test:2", "job:1042")
        import_template(
            site,
            "warranties",
            "Parcel,Customer,Item,Covers,Provider,Provider phone,End date",
            ["1", "ann", "Workmanship", "Trim", "Oak", "555-0100", day(-1)],
            ["1", "ann", "Roof", "WWWWWWWWWWWWWWWW", LONG_NAME, "555-0101", day(3000)],
            ["1", "ann", MARKUP, "Parts", "Emberline", "555-0102", day(30)],
        )
        import_template(
            site,
            "draws",
            "Parcel,Customer,Draw number,Status,Paid date,Amount",
            *(["1", "ann", n, "Paid", day(n - 50), 48_880] for n in range(1, 11)),
            ["1", "ann", 11, "Scheduled", "", 1_234_567_890.5],
        )
        import_template(
            site,
            "selections",
            "Parcel,Customer,Room,Product,Price,Cost",
            ["1", "ann", "Kitchen", "Quartz", "4200", "3131.31"],
            ["1", "ann", "Hall", "Paint", "Included", "77"],
            ["1", "ann", "Bath", "Tile", "-180", "12"],
        )
        import_template(
            site,
            "claims",
            "Parcel,Customer,Claim number,Item,Status,Closed date",
            ["1", "ann", "W-1", "Pantry door", "Repaired", day(-9)],
            ["1", "ann", "W-2", "Sump pump", "Waiting for parts", ""],
        )
        permits = [
            {"parcel": "1", "number": f"P-{n}", "work": LONG_NAME if n % 7 == 0 else "Deck", "fee": n * 1000}
            for n in range(1, 261)
        ]
        site.add_rows("permits", permits, "--scope=permits:read", "--public-record")
        loan = [{"parcel": "1", "lender": "First Bank", "apr_note": "fixed", "points": "6.5%"}]
        site.add_rows("loan", loan, "--scope=property:read", "--label=points=open")
        wide = [
            {"parcel": "1", **{f"measure_of_part_{n}": f"{n}x" * (n + row) for n in range(1, 15)}}
            for row in (0, 40)
        ]
        site.add_rows("as_built", wide, "--scope=property:read")
        import_map(site, "property", [box(0, 0, 4, 3, parcel="1", acres=0.29)], "--parcel=parcel")
        import_map(site, "flood", [box(-5, -5, 1, 9, zone="AE"), box(1, -5, 9, 9, zone=MARKUP)], "--overlay")
        import_map(site, "zoning", [box(-5, -5, 9, 9, district="R-1")], "--overlay")
        site.run("source", "template", "documents")
        site.write("documents/test/1/shared/Care <b>guide é.html", PAGE)
        site.write("documents/test/1/shared/Furnace.txt", f"Change the filter monthly. {MARKUP}")
        site.write("documents/test/1/Margins.txt", "The filter of staff alone.")
        site.write("documents/test/2/shared/Other.txt", "A neighbour's filter.")
        office = site.agent("office")
        project = office.call("create_project", title="Punch list", parcel_id=HOME, customer_id="ann")
        office.call(
            "write_todo", project_id=project["project_id"], title="Reseed the yard", deadline="2020-02-16"
        )
        site.ann = Person(site, "homeowner", ["ann"])
        yield site


def text_of(html):
    """What a reader sees, with one space between its parts."""
    bare = re.sub(r"<style>.*?</style>|<[^>]*>", " ", html, flags=re.DOTALL)
    return " ".join(unescape(bare).split())


def in_the_chat(agent, parcel=HOME):
    """All that the view can show: the summary, and the first page of each section."""

    def html(**more):
        return agent.call("get_owner_packet", parcel_id=parcel, view_page=1, **more)["html"]

    summary = html()
    return summary + "".join(html(sections=[name]) for name in re.findall(r'data-section="(\w+)"', summary))
