import base64
import os

import pytest

from builderhelp.testing import ScratchSite

FILES = {
    "1/shared/Furnace manual #2.pdf": b"%PDF furnace",
    "1/shared/plans/ground floor.txt": "Peña's plan".encode(),
    "1/shared/survey.tiff": b"x" * 2000,
    "1/shared/.DS_Store": b"",
    "1/customers/ann/contract.txt": b"Ann's contract",
    "1/customers/bob/contract.txt": b"Bob's contract",
    "1/customers/misfiled.txt": b"whose?",
    "1/margins.txt": b"for staff",
    "2/shared/neighbour.txt": b"next door",
    "12%2F3/shared/deed.txt": b"a slash in the id",
}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with ScratchSite(tmp_path_factory.mktemp("documents") / "site") as site:
        root = site.folder / "files"
        for name, body in FILES.items():
            (root / name).parent.mkdir(parents=True, exist_ok=True)
            (root / name).write_bytes(body)
        (root / "1/shared/key.txt").symlink_to(site.folder / "data/secret.key")
        (root / "1/shared/theirs.txt").symlink_to(root / "1/customers/ann/contract.txt")
        (root / "1/shared/outside").symlink_to(site.folder / "policies")
        (root / "3").symlink_to(root / "2")
        os.mkfifo(root / "1/shared/pipe")
        site.write(
            "sources/documents.toml",
            """
            driver = "documents"
            folder = "files"
            jurisdiction = "test"
            scope = "documents:read"
            max_megabytes = 0.001
            fresh_for = "0s"
            """,
        )
        site.run("customer", "add", "ann")
        site.run("customer", "link", "ann", "test:1", "--until", "2020-01-01")
        site.run("customer", "add", "bob")
        site.run("customer", "link", "bob", "test:1", "--from", "2020-01-01")
        site.run("customer", "link", "bob", "test:3")
        yield site


@pytest.fixture(scope="module")
def bob(site):
    return site.agent("homeowner", "bob")


@pytest.fixture(scope="module")
def office(site):
    return site.agent("office")


def listed(agent, parcel="test:1"):
    rows = agent.call("get_documents", parcel_id=parcel)["rows"]
    return {row["uri"].partition("/documents/")[2]: row for row in rows}


def read(agent, path, parcel="test:1"):
    return agent.post("resources/read", uri=f"builderhelp://parcels/{parcel}/documents/{path}").json()


def test_an_owner_sees_shared_files_and_their_own(bob):
    assert listed(bob).keys() == {
        "shared/Furnace%20manual%20%232.pdf",
        "shared/plans/ground%20floor.txt",
        "shared/survey.tiff",
        "customers/bob/contract.txt",
    }


def test_a_former_owner_keeps_only_their_own_files(site):
    ann = site.agent("homeowner", "ann")
    assert listed(ann).keys() == {"customers/ann/contract.txt"}
    assert read(ann, "customers/ann/contract.txt")["result"]["contents"][0]["text"] == "Ann's contract"
    assert "error" in read(ann, "shared/plans/ground%20floor.txt")


def test_loose_and_misfiled_files_are_for_staff(office, bob):
    assert listed(office).keys() - listed(bob).keys() == {
        "margins.txt",
        "customers/misfiled.txt",
        "customers/ann/contract.txt",
    }


async def test_the_official_client_reads_the_link_in_a_packet(bob):
    rows = bob.call("get_owner_packet", parcel_id="test:1")["sections"]["documents"]["rows"]
    (manual,) = (row for row in rows if row["name"] == "Furnace manual #2.pdf")
    async with bob.client() as client:
        (contents,) = (await client.read_resource(manual["uri"])).contents
    assert (contents.mime_type, base64.b64decode(contents.blob)) == ("application/pdf", b"%PDF furnace")
    assert manual["size"] == 12


def test_text_is_read_as_text_and_is_private(bob):
    result = read(bob, "shared/plans/ground%20floor.txt")["result"]
    assert (result["contents"][0]["text"], result["cacheScope"]) == ("Peña's plan", "private")


@pytest.mark.parametrize(
    "path",
    [
        "customers/ann/contract.txt",
        "margins.txt",
        "shared/../margins.txt",
        "shared/%2E%2E/customers/ann/contract.txt",
        "../2/shared/neighbour.txt",
        "%2Fetc/hostname",
        "shared/key.txt",
        "shared/theirs.txt",
        "shared/outside/roles.toml",
        "shared/pipe",
        "shared/.DS_Store",
    ],
)
def test_a_file_that_is_not_listed_reads_like_one_that_does_not_exist(bob, path):
    def refusal(path):
        error = read(bob, path)["error"]
        return error["code"], error["message"]

    assert refusal(path) == refusal("shared/nothing.txt")


def test_a_linked_parcel_folder_is_not_followed(bob):
    assert listed(bob, "test:3") == {}


@pytest.mark.parametrize("local_id", ["../files/2", "1/customers/ann", "é" * 190])
def test_an_id_names_one_folder_and_never_a_path(office, local_id):
    assert "No parcel" in office.error("get_documents", parcel_id=f"test:{local_id}")


def test_an_id_with_a_slash_has_a_folder_too(office):
    (row,) = listed(office, "test:12/3").values()
    assert office.request("resources/read", uri=row["uri"])["contents"][0]["text"] == "a slash in the id"


def test_a_large_file_is_listed_and_not_sent(bob):
    assert "Over 0.001 MB" in listed(bob)["shared/survey.tiff"]["note"]
    assert "Over 0.001 MB" in read(bob, "shared/survey.tiff")["error"]["message"]


def test_a_role_without_the_scope_has_no_template(site, bob):
    def templates(agent):
        return [one["name"] for one in agent.request("resources/templates/list")["resourceTemplates"]]

    assert "documents" in templates(bob)
    assert "documents" not in templates(site.agent("lender", "bob"))


def test_a_missing_folder_is_an_outage_and_not_an_empty_list(site, bob):
    moved = (site.folder / "files").rename(site.folder / "unmounted")
    try:
        section = bob.call("get_documents", parcel_id="test:1")
    finally:
        moved.rename(site.folder / "files")
    assert section["status"] == "unavailable"
    assert str(site.folder) not in section["reason"]
