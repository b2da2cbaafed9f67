"""The demo's records as a builder's systems would export them, each with the options that import it."""

import csv
from collections.abc import Iterator, Sequence
from datetime import date
from pathlib import Path

from msgspec import Struct

from builderhelp.demo import builder, county
from builderhelp.demo.homes import BUILDER, CUSTOMERS, HOMES, JURISDICTION, OTHER_PARCELS, Home
from builderhelp.demo.maps import MAPS, write_map
from builderhelp.importer.options import ImportOptions


class Export(Struct, frozen=True):
    template: str
    file: str
    headings: str  # apart by commas; the first is of the job or the parcel, but for an overlay
    only: tuple[str, ...] | None = None


JOB_SHEET = Export(
    "job",
    "Job Master",
    "APN,Job #,Homesite,Subdivision,Jobsite Address,Floor Plan,Build Stage,Start,Est Close,Buyer ID,Buyer",
)
_DRAWS = Export("draws", "Draws by Job", ",Draw #,Phase,Status,Date Paid,Amount")
EXPORTS = (
    JOB_SHEET,
    Export("schedule", "Schedule", "Job,Activity,Sched Finish,Actual Finish"),
    Export(
        "selections", "Selections", "Job,Buyer ID,Room,Category,Choice,Mfr,Color,SKU,Sheen,Price,Builder Cost"
    ),
    Export(
        "change_orders",
        "Change Orders",
        "Job No,Buyer ID,CO #,Title,Date Approved,Price,Builder Cost,Status",
        ("Status=Approved",),
    ),
    Export(
        "equipment",
        "Appliances",
        "Job,Buyer ID,Appliance,Room,Manufacturer,Model #,Serial #,Install Date,Installed By,Installer Phone",
    ),
    Export(
        "warranties",
        "Coverage",
        "Job,Buyer ID,Component,Coverage,Warrantor,Service Phone,Effective,Term (yrs),Expires",
    ),
    Export(
        "claims",
        "Service Requests",
        "Job,Buyer ID,Ticket #,Opened,Item,Issue,Status,Work Performed,Closed,Repair Cost",
    ),
    Export("maintenance", "Care Guide", "Job,Buyer ID,System,Task,Frequency,Notes"),
    Export("contacts", "Job Contacts", "Job,Buyer ID,Role,Contact Name,Company,Mobile,E-mail"),
    Export("trades", "Subcontracts", "Job,Trade,Vendor,Scope of Work,Vendor Phone,License #,PO Total"),
    _DRAWS,
    Export("lien_waivers", "Lien Releases", "Job,Buyer ID,Draw #,Claimant,Waiver Type,Date Signed,Amount"),
    Export(
        "property", "parcel_roll", "PIN,SITUS,LEGAL,ACREAGE,YR_BUILT,LIVING_AREA,ASSESSED_VALUE,ASSESSMENT_DT"
    ),
    Export("sales", "deeds", "PIN,SALE_DT,INSTRUMENT_TYPE,INSTRUMENT_NO,SALE_AMOUNT"),
    Export(
        "zoning",
        "zoning",
        "PIN,ZONING,PERMITTED_USE,OVERLAY,FRONT_SETBACK_FT,SIDE_SETBACK_FT,REAR_SETBACK_FT",
    ),
    Export("flood", "flood", "FLD_ZONE,SFHA_TF,FIRM_PAN,EFF_DATE"),
    Export("permits", "permits", "PIN,PERMIT_NO,PERMIT_TYPE,WORK_DESC,STATUS,ISSUED,FINALED"),
    Export("inspections", "inspections", "PIN,PERMIT_NO,INSP_TYPE,INSP_DATE,RESULT,COMMENTS"),
)


def write_export(export: Export, folder: Path, today: date) -> ImportOptions:
    if export.template in MAPS:
        write_map(
            path := folder / f"{export.file}.geojson",
            export.headings.split(","),
            MAPS[export.template](today),
        )
        is_overlay = export.template not in county.SECTIONS
        return ImportOptions(
            files=(str(path),),
            name=export.template,
            template=export.template,
            jurisdiction=JURISDICTION,
            overlay=is_overlay,
        )
    path, is_countys = folder / f"{export.file}.csv", export.template in county.SECTIONS
    rows_of = (builder.SECTIONS | county.SECTIONS)[export.template]
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        writer.writerows(
            [[f"{export.file}, invented" if is_countys else BUILDER], export.headings.split(",")]
        )
        others = OTHER_PARCELS if export.template in county.OF_EVERY_PARCEL else ()
        for home in (home for home in (*others, *HOMES) if home.number or not is_countys):
            rows = [
                [f"{one:%m/%d/%Y}" if isinstance(one, date) else one for one in row]
                for row in rows_of(home, today)
            ]
            writer.writerows(_as_printed(export, home, rows))
    has_parcels = is_countys or export is JOB_SHEET
    return ImportOptions(
        files=(str(path),),
        name=export.template,
        template=export.template,
        jurisdiction=JURISDICTION if has_parcels else None,
        only=export.only,
        dates="month-first",
    )


def _as_printed(export: Export, home: Home, rows: Sequence[Sequence[object]]) -> Iterator[Sequence[object]]:
    buyer = CUSTOMERS.get(home.customer or "", "SPEC")
    if export is JOB_SHEET:
        yield from ([home.number, *row, home.customer, buyer] for row in rows)
    elif export is _DRAWS and rows:
        yield [f"{buyer}:{home.job}"]
        yield from (["", *row[1:]] for row in rows)
        yield [f"Total for {buyer}:{home.job}", "", "", "", "", sum(int(str(row[-1])) for row in rows)]
    else:
        yield from ([home.number if export.template in county.SECTIONS else home.job, *row] for row in rows)
