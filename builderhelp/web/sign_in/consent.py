"""The authorization endpoint: a person decides what an agent may do."""

from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from litestar import route
from litestar.di import NamedDependency

from builderhelp.oauth import redirects
from builderhelp.oauth.accounts import connected_agents
from builderhelp.oauth.clients import BadMetadata
from builderhelp.store.auth.clients import Client, find_client
from builderhelp.store.auth.throttles import Throttle, Throttled, count_attempt
from builderhelp.store.auth.users import User
from builderhelp.web.sign_in.account import in_plain_words
from builderhelp.web.sign_in.requests import GET_AND_POST, address_of
from builderhelp.web.sign_in.visits import Interrupted, Page, Visit

if TYPE_CHECKING:
    from builderhelp.oauth.server import Ask, Refusal

AUTHORIZE_PATH = "/oauth/authorize"
FETCHES_A_MINUTE = 30

_REFUSED = "This agent cannot connect"


@route(AUTHORIZE_PATH, http_method=GET_AND_POST)
async def authorize(visit: NamedDependency[Visit]) -> Page:
    from builderhelp.oauth.server import Refusal, Server

    client = await _client(visit)
    server = Server(visit.authority.context(visit.base_url), client)
    parameters = list(visit.query.multi_items())
    try:
        ask = await server.review(parameters, visit.person)
        person = visit.require_person()
        if visit.request.method == "GET":
            return await _consent_page(visit, person, ask)
        chosen = visit.form.getall("scope", []) if visit.form.get("decision") == "allow" else []
        location = await server.decide(parameters, person, frozenset(chosen))
        await visit.confirm_person()
        await visit.authority.worker.catch_up()  # the decision may have ended earlier tokens
        return visit.redirect(location)
    except Refusal as refusal:
        return _refused(visit, client, refusal)


async def _client(visit: Visit) -> Client:
    from builderhelp.oauth.client_metadata import Documents, is_document_url

    client_id, authority = visit.query.get("client_id", ""), visit.authority
    try:
        if authority.settings.metadata_documents and is_document_url(client_id):
            documents = authority.documents = authority.documents or Documents()
            if cached := documents.cached(client_id, visit.now):
                return cached
            limit = Throttle(f"fetches {address_of(visit.request)}", FETCHES_A_MINUTE, 60)
            await count_attempt(visit.database, [limit], visit.now)
            return await documents.fetch(client_id, visit.now)
        if client := await find_client(visit.database, client_id, visit.now):
            return client
        status, reason = (
            400,
            "It is not registered here. Remove this server from the agent, and add it again.",
        )
    except BadMetadata as fault:
        status, reason = 400, str(fault)
    except Throttled:
        status, reason = 429, "Too many attempts. Try again in a minute."
    raise Interrupted(visit.message(status, _REFUSED, f"{reason} (invalid_client)"))


def _refused(visit: Visit, client: Client, refusal: "Refusal") -> Page:
    location, text = refusal.location, f"{refusal.description} ({refusal.error})"
    if location is None:
        return visit.message(400, _REFUSED, text)
    # Anyone can register a URI, so redirecting to one unasked would lend this site's name to any link.
    if client.origin == "added" or redirects.is_loopback(location):
        return visit.redirect(location)
    return visit.message(400, _REFUSED, text, (f"Go back to {redirects.destination(location)}", location))


async def _consent_page(visit: Visit, person: User, ask: "Ask") -> Page:
    snapshot, client = visit.site.snapshot, ask.client
    role = snapshot.roles[person.role]
    agents = await connected_agents(visit.database, visit.now, person.name)
    earlier = next((agent for agent in agents if agent.client_id == client.id), None)
    held = set(earlier.scopes if earlier else ())
    return visit.page(
        "sign_in/templates/consent.html",
        leaves_site=True,
        client=client,
        publisher=urlsplit(client.id).hostname,
        redirect_uri=ask.redirect_uri,
        destination=redirects.destination(ask.redirect_uri),
        is_local=not ask.redirect_uri.startswith("https:"),
        reaches_all=role.reach == "all",
        is_connected=earlier is not None,
        wanted=in_plain_words(snapshot, ask.scopes - held),
        held=in_plain_words(snapshot, ask.scopes & held),
        # A tool whose scope a token lacks is not listed, so an agent may never learn to ask for it.
        unasked=in_plain_words(snapshot, role.scopes - ask.scopes),
        declined=earlier.declined if earlier else (),
        here=visit.here,
    )
