"""Real public records, each behind the kind of back end that such records have."""

import csv
import io
from contextlib import ExitStack
from datetime import datetime
from decimal import Decimal

import pytest

from builderhelp import field_name
from tests.plugins.drivers.stand_ins.arcgis import ArcGis
from tests.plugins.drivers.stand_ins.ckan import Ckan
from tests.plugins.drivers.stand_ins.socrata import Socrata

pytestmark = pytest.mark.slow

BEDROOMS = 'types={bedrooms = "number"}'  # a text column, since some of its cells say "No dat"


def records(file, encoding="utf-8-sig"):
    return list(csv.DictReader(io.StringIO(file.read_text(encoding=encoding), newline="")))


def add(site, url, name, jurisdiction, *options, scope="property:read"):
    place = ("--jurisdiction", jurisdiction, "--public-record")
    site.run("source", "add", url, "--as", name, *place, "--scope", scope, *options)


def test_one_packet_from_a_file_postgresql_arcgis_socrata_and_ckan(site, real_data, postgres, postgres_url):
    parcels, homes = real_data / "charlottesville_parcels.csv", real_data / "charlottesville_residential.csv"
    site.run(
        *("import", parcels, "--as", "property", "--jurisdiction", "charlottesville"),
        *("--parcel", "ParcelNumber", "--scope", "property:read"),
    )
    lines = "".join(
        f"{row['ParcelNumber']}\t{row['YearBuilt']}\t{row['Bedrooms']}\n" for row in records(homes)
    )
    postgres.run(
        postgres_url,
        "CREATE TABLE homes (parcel_number char(12), year_built integer, bedrooms text);\n"
        f"COPY homes FROM STDIN (NULL '');\n{lines}\\.\n",
    )
    sales = [
        row | {"SaleAmount": Decimal(row["SaleAmount"] or 0), "SaleDate": moment(row["SaleDate"])}
        for row in records(real_data / "charlottesville_sales.csv")
    ]
    lots = [
        {"PIN": row["ParcelNumber"], "Assessment": int(row["Assessment"] or 0)} for row in records(parcels)
    ]
    eastern = {"timeZone": "Eastern Standard Time", "respectsDaylightSaving": True}
    with ExitStack() as stack:
        add(site, postgres_url, "homes", "charlottesville", "--table", "homes", "--set", BEDROOMS)
        for name, server in (
            ("sales", ArcGis(sales, limit=2000, dateFieldsTimeReference=eastern)),
            ("assessment", Socrata(lots)),
            ("styles", Ckan(records(homes))),
        ):
            add(site, stack.enter_context(server).url, name, "charlottesville")
        site.add_customer("owner", "charlottesville:010006000")
        sections = site.agent("homeowner", "owner").call("get_owner_packet", parcel_id="010006000")[
            "sections"
        ]

        assert sections["property"]["rows"][0]["zoning"] == "R-1U"
        assert sections["homes"]["rows"] == [{"year_built": 1940, "bedrooms": 6}]
        assert sections["assessment"]["rows"] == [{"assessment": 1318500}]
        assert sections["styles"]["rows"][0].items() >= {"street_name": "BARRACKS RD", "bedrooms": 6}.items()
        assert [(row["sale_date"], row["sale_amount"]) for row in sections["sales"]["rows"]] == [
            ("2003-02-20", 0),
            ("2003-01-31", 545000),
            ("1995-05-25", 0),
        ]
        office = site.agent("office")
        alike = office.call("get_owner_packet", parcel_id="010001000")["sections"]
        assert (len(alike["sales"]["rows"]), alike["homes"]["status"]) == (3, "empty")
        assert office.call("get_assessment", parcel_id="370085E00")["status"] == "ok"
        assert len(office.call("get_assessment", parcel_id="230035000")["rows"]) == 2
        assert site.run("source", "sync", "sales").startswith("Copied 58,937 rows")


def moment(text):
    return datetime.strptime(text + "00", "%Y/%m/%d %H:%M:%S%z") if text else None


def old_arcgis(rows):
    legal = [{field_name(name).upper(): value for name, value in row.items()} for row in rows]
    return ArcGis(legal, limit=200, paging="ignored")


@pytest.mark.parametrize(
    "serve",
    [old_arcgis, Socrata, lambda rows: Ckan(rows, rows_max=100)],
    ids=["arcgis", "socrata", "ckan"],
)
def test_syracuse_permits_read_the_same_from_each_service(site, real_data, serve):
    with serve(records(real_data / "syracuse_permits.csv")) as city:
        add(site, city.url, "permits", "syracuse", scope="permits:read")
        office = site.agent("office")
        rows = office.call("get_permits", parcel_id="syracuse:095.-02-02.0")["rows"]
        assert len(rows) == 4
        assert [row["issued"] for row in rows if row.get("valuation") == 2824] == ["2013-04-03"]
        count, more = 0, {}
        while True:
            page = office.call("get_permits", parcel_id="syracuse:114.-02-05.7", **more)
            count += len(page["rows"])
            if "next_cursor" not in page:
                break
            more = {"cursor": page["next_cursor"]}
        assert count == 717
