import pytest

from builderhelp.testing import ScratchSite


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """Ames sold the first of two homes to Boyd."""
    with ScratchSite(tmp_path_factory.mktemp("documents") / "site") as site:
        jobs = "Job #,APN,Community,Plan\n1041,1,Elm/Oak,Birch\n1042,2,Larkspur,Birch\n"
        site.run("import", site.write("jobs.csv", jobs), "--template=job", "--jurisdiction=test")
        site.add_customer("ames", "test:1")
        site.add_customer("cole", "test:2")
        site.run("customer", "sale", "test:1", "--to=boyd", "--name=Boyd", "--on=2020-01-01")
        yield site


def upload(admin, name, body=b"Change the filter.", **fields):
    return admin.press(admin.get("/admin/documents"), "Upload", {"file": (name, body)}, **fields)


def readers_of(site, name):
    site.seconds_ahead += 3  # a folder's listing is kept for two
    listed = {
        customer: site.agent("homeowner", customer).call("get_documents", parcel_id=parcel).get("rows", [])
        for customer, parcel in (("ames", "1"), ("boyd", "1"), ("cole", "2"))
    }
    return [customer for customer, rows in listed.items() if name in [row["name"] for row in rows]]


@pytest.mark.parametrize(
    ("name", "fields", "readers"),
    [
        ("all.txt", {"homes": "all"}, ["boyd", "cole"]),
        ("covenants.txt", {"homes": "job.community=Elm/Oak"}, ["boyd"]),
        ("plan.txt", {"homes": "job.plan=Birch"}, ["boyd", "cole"]),
        ("survey.txt", {"homes": "one", "home": "job:1041", "readers": "all"}, ["boyd"]),
        ("contract.txt", {"homes": "one", "home": "1", "readers": "customer", "customer": "ames"}, ["ames"]),
        ("bid.txt", {"homes": "one", "home": "1", "readers": "staff"}, []),
    ],
)
def test_a_document_reaches_just_those_whom_it_is_for(office, admin, name, fields, readers):
    assert f"Filed {name}" in upload(admin, f"../../{name}", **fields).text
    assert readers_of(office, name) == readers


@pytest.mark.parametrize(
    ("fields", "fault"),
    [
        ({"homes": "all", "home": "1"}, "choose “One home”"),
        ({"homes": "one", "home": "1"}, "Say who may open them"),
        ({"homes": "one", "home": "test:01", "readers": "all"}, "Did you mean test:1?"),
        ({"homes": "one", "home": "1", "readers": "customer", "customer": "cole"}, "not linked"),
        ({"homes": "job.plan=Brich"}, "No home has the plan"),
        ({"homes": "all", "body": b""}, "is empty"),
    ],
)
def test_a_document_whose_readers_are_unclear_is_not_filed(office, admin, fields, fault):
    page = upload(admin, "unclear.txt", **fields)
    assert page.status_code == 422 and fault in page.text and not list(office.folder.rglob("unclear.txt"))


def test_no_file_takes_the_place_of_a_homes_folder(office, admin):
    assert "such as .pdf" in upload(admin, "shared", homes="one", home="2", readers="staff").text
    assert "Filed deed.txt" in upload(admin, "deed.txt", homes="one", home="2", readers="all").text


def test_a_document_is_replaced_or_deleted_only_when_that_is_meant(office, admin):
    upload(admin, "guide.txt", b"First", homes="all")
    file = office.folder / "documents/_all/guide.txt"
    assert "is there already" in upload(admin, "guide.txt", b"Second", homes="all").text
    assert file.read_bytes() == b"First"
    asked = admin.press(upload(admin, "guide.txt", b"Second", homes="all", replace="on"), "Delete: guide.txt")
    assert "filed for every home" in asked.text and file.read_bytes() == b"Second"
    admin.agree(asked)
    assert not file.exists()
    assert admin.do("/admin/documents", "delete", source="documents", path="../jobs.csv").status_code == 422
