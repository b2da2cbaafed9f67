import pytest

from tests.plugins.drivers.stand_ins.ckan import RESOURCE, Ckan, error

PERMITS = [{"PIN": pin, "Fee": number} for number in range(250) for pin in ("1", "2")]


def resource(server, **keys):
    return {"driver": "ckan", "url": server.url, "fields": ["Fee"], **keys}


def test_ckanapi_reads_the_stand_in_and_its_errors():
    import ckanapi

    with Ckan(PERMITS) as server, ckanapi.RemoteCKAN(server.root) as client:
        result = client.action.datastore_search(resource_id=RESOURCE, filters={"PIN": "1"})
        assert (len(result["records"]), result["total"]) == (100, 250)
        with pytest.raises(ckanapi.ValidationError):
            client.action.datastore_search(resource_id=RESOURCE, fields=["Nope"])
        with pytest.raises(ckanapi.NotFound):
            client.action.datastore_search(resource_id="other")


@pytest.mark.parametrize(
    ("quirk", "requests"), [({}, 1), ({"rows_max": 100}, 3), ({"rows_max": 100, "estimates": True}, 4)]
)
def test_it_reads_every_row_and_stops_though_the_last_page_links_on(bench, quirk, requests):
    with Ckan(PERMITS, **quirk) as server:
        assert [row["fee"] for row in bench.rows(**resource(server))] == list(range(250))
    assert [request.params["filters"] for request in server.requests[1:]] == ['{"PIN":"1"}'] * requests


@pytest.mark.parametrize("status", [200, 409])
def test_a_refusal_is_an_outage_and_is_not_retried(bench, status):
    with Ckan(PERMITS) as server, server.giving(error(status, "Validation Error", fields=["not in table"])):
        assert "not in table" in bench.failure(**resource(server))
    assert len(server.requests) == 1


def test_a_table_loaded_as_text_is_read_as_an_import_would_be(bench):
    row = {"PIN": "1", "Valuation": "$2,824.00", "Issued": "04/03/2013", "Permit, City": "08638", "Note": " "}
    with Ckan([row]) as server:
        keys = resource(server, fields=list(row)[1:], dates="month-first")
        assert bench.rows(**keys) == [{"valuation": 2824, "issued": "2013-04-03", "permit_city": "08638"}]


def test_a_number_column_is_never_asked_for_text(bench):
    with Ckan([{"PIN": 5391, "Fee": 1}]) as server:
        assert bench.rows("5391", **resource(server)) == [{"fee": 1}]
        assert bench.rows("53-91") == []
