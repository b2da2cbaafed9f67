import json

import pytest

from builderhelp.api import SiteError
from tests.importer.formats.samples import cells

FIELDS = [{"id": "_id", "type": "int"}, {"id": "Parcel", "type": "text"}, {"id": "Work", "type": "text"}]
RECORDS = [{"_id": 1, "Parcel": "007", "Work": "Roof"}, {"_id": 2, "Parcel": "8", "Work": None}]
LISTS = [list(record.values()) for record in RECORDS]
COLUMNS = [
    {"name": "sid", "fieldName": ":sid", "dataTypeName": "meta_data", "flags": ["hidden"]},
    {"name": "Parcel", "fieldName": "parcel", "dataTypeName": "text"},
    {"name": "Work", "fieldName": "work", "dataTypeName": "text"},
    {"name": "Wards", "fieldName": ":@computed_region_ab12_cd34", "dataTypeName": "number"},
]


def search(**result):
    return {"help": "", "success": True, "result": {"fields": FIELDS, "records": RECORDS, **result}}


def rows_json(columns, rows):
    return {"meta": {"view": {"id": "ab12-cd34", "columns": columns}}, "data": rows}


@pytest.mark.parametrize(
    "download",
    [
        search(total=2, limit=2),
        search(),
        search(records=LISTS, total=2),
        search(total=3, total_was_estimated=True, limit=100),
        {"fields": FIELDS, "records": LISTS},
        rows_json(COLUMNS, [[*row, "4"] for row in LISTS]),
    ],
)
def test_a_portals_download_is_read_without_the_portals_own_columns(save, download):
    assert cells(save(json.dumps(download))) == [["parcel", "work"], ["007", "Roof"], ["8", ""]]


def test_socratas_locations_links_and_old_dates_become_plain_columns(save):
    parts = ["human_address", "latitude", "longitude", "machine_address", "needs_recoding"]
    columns = [
        {"name": "Site", "dataTypeName": "location", "subColumnTypes": parts},
        {"name": "Link", "dataTypeName": "url", "subColumnTypes": ["url", "description"]},
        {"name": "Seen", "dataTypeName": "date"},
    ]
    site = ['{"address": "1 Elm St", "city": "Alder", "state": "", "zip": ""}', "38.1", "-78.5", None, False]
    download = rows_json(columns, [[site, ["https://permits.example/1", None], 1706659200], [None] * 3])
    fields, full, empty = cells(save(json.dumps(download)))
    assert {field: cell for field, cell in zip(fields, full, strict=True) if cell} == {
        "site_address": "1 Elm St",
        "site_city": "Alder",
        "site_latitude": "38.1",
        "site_longitude": "-78.5",
        "link": "https://permits.example/1",
        "seen": "2024-01-31T00:00:00+00:00",
    }
    assert not any(empty)


@pytest.mark.parametrize(
    ("download", "message"),
    [
        (search(total=5000), "one page of a CKAN table: 2 of 5,000 records.*/datastore/dump/"),
        (search(total=5000)["result"], "one page"),
        (search(limit=2), "one page"),
        (search(limit=2, total=2, total_was_estimated=True), "one page"),
        (search(offset=100, limit=100), "one page"),
        (search(records_truncated=True), "one page"),
        (search(records="1,007,Roof\n"), "without a list of records"),
        ({"success": False, "error": {"message": "Not found"}}, "a portal's error.*Not found"),
        ({"success": True, "result": {"resources": []}}, "describes a CKAN dataset"),
        (rows_json(COLUMNS, LISTS), "record 1 does not have a cell for each of 4 columns"),
    ],
)
def test_a_download_that_is_not_the_whole_table_is_refused(save, download, message):
    with pytest.raises(SiteError, match=message):
        cells(save(json.dumps(download)))
