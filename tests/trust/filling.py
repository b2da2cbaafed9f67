"""A small site with some of everything, all of it invented."""

import asyncio
import json
import time

from builderhelp.site.folder import Site
from builderhelp.store.auth import consents, sessions

LEAVER, STAYER = "cust-leaver", "cust-stayer"
LEAVERS_EMAIL = "quillon@example.com"
# Nothing but the leaver's data has any of these.
LEAVERS_WORDS = (LEAVER, "quillon", "zorvath", "xylo", "wobbly")

NOTES_PLUGIN = """
    import msgspec
    from builderhelp import Context, Parcel, Tables, hookimpl, lookup

    class Note(msgspec.Struct):
        text: str

    @lookup(scope="property:read", section="notes")
    async def get_notes(parcel: Parcel, context: Context) -> list[Note]:
        rows = await context.database.fetch("SELECT body FROM notes WHERE is_kept ORDER BY 1")
        return [Note(body) for (body,) in rows]

    @hookimpl
    def builderhelp_tools():
        return [get_notes]

    @hookimpl
    def builderhelp_tables():
        return Tables("notes", [[
            "CREATE TABLE notes (body TEXT PRIMARY KEY, is_kept BOOLEAN, day DATE DEFAULT '2026-01-31')",
            "INSERT INTO notes (body, is_kept) VALUES ('Invented note', TRUE)",
        ]])
"""


def draws(leavers_memo):
    return [
        {"parcel": "1", "buyer": LEAVER, "memo": leavers_memo, "amount": 1000, "our cost": 700},
        {"parcel": "1", "buyer": STAYER, "memo": "Invented deck", "amount": 2000, "our cost": 1500},
        {"parcel": "2", "buyer": STAYER, "memo": "Invented roof", "amount": 3000, "our cost": 2500},
    ]


def import_draws(site, leavers_memo):
    options = ("--customer", "buyer", "--scope", "selections:read", "--label", "amount=price")
    return site.add_rows("draws", draws(leavers_memo), *options)


def fill(site):
    """Returns the client's id and secret. The server is left running."""
    homes = [{"parcel": "1", "address": "1 Invented Way"}, {"parcel": "2", "address": "2 Invented Way"}]
    site.add_rows("homes", homes, "--scope", "property:read")
    site.run("customer", "add", LEAVER, "--name", "Quillon Zorvath (invented)")
    site.run("customer", "add", STAYER, "--name", "Pat Stayer (invented)")
    site.run("customer", "link", LEAVER, "test:1", "--until", "2025-06-01")
    site.run("customer", "link", STAYER, "test:1", "--from", "2025-06-01")
    site.run("customer", "link", STAYER, "test:2")
    import_draws(site, "Xylo room, first quote")
    import_draws(site, "Xylo room")
    site.run("user", "invite", LEAVERS_EMAIL, "--role", "homeowner", "--customer", LEAVER)
    site.run("user", "invite", "bank@example.com", "--role", "lender", "--customer", LEAVER)
    client = site.run("client", "add", "Invented agent", "--role", "lender", "--customer", STAYER, "--json")
    site.write("plugins/notes.py", NOTES_PLUGIN)
    office = site.agent("office", subject="office@example.com")
    project = office.call("create_project", title="Invented punch list", parcel_id="test:2")
    office.call("write_todo", project_id=project["project_id"], title="Paint the door")
    office.call("get_customer_packet", customer_id=LEAVER)
    site.settle()
    return json.loads(client)


def in_store(site, work):
    async def run():
        async with Site(site.folder, site.environment).open_store() as store:
            return await work(store)

    return asyncio.run(run())


def signed_in(site, user):
    """A browser session and a refresh token of this person's, and the client that the token is for."""
    added = site.run("client", "add", "App", "--public", "--redirect-uri", "http://127.0.0.1/back", "--json")
    client, now = json.loads(added)["client_id"], time.time()

    async def sign_in(store):
        consent = consents.Consent(f"f{now}", user, client, "App", "", "property:read", "", now, now + 600)
        await consents.save_code(store.records, f"code{now}", consents.Code(consent, None, ""))
        await consents.rotate(store.records, consent, 1, f"refresh{now}", now, 600)
        return await sessions.issue_secrets(store.records, "session", [user], now, 600)

    return in_store(site, sign_in)[0], f"refresh{now}", client


def refresh(http, url, token, client):
    form = {"grant_type": "refresh_token", "refresh_token": token, "client_id": client}
    return http.post(f"{url}/oauth/token", data=form)


def has_session(site, session):
    return in_store(site, lambda store: sessions.holder_of(store.records, "session", session, time.time()))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}
