"""The one door to the dashboard. Its pages load when an admin first comes through it."""

from pathlib import Path

from litestar import MediaType, Response, get, route
from litestar.di import NamedDependency
from litestar.exceptions.http_exceptions import RequestEntityTooLarge

from builderhelp.web.sign_in.authority import Authority
from builderhelp.web.sign_in.requests import GET_AND_POST, AnyRequest
from builderhelp.web.sign_in.visits import ACCOUNT_PATH, Page, Visit

ADMIN_PATH = "/admin"
ADMIN_ROLE = "admin"
UPLOAD_MEGABYTES = 50


@route(
    [ADMIN_PATH, ADMIN_PATH + "/{page:path}"],
    http_method=GET_AND_POST,
    request_max_body_size=(UPLOAD_MEGABYTES + 1) << 20,
)
async def dashboard(request: AnyRequest, authority: NamedDependency[Authority]) -> Page:
    visit = Visit(request, authority)
    await visit.identify()  # before the body is read, so that no stranger can have a large one stored
    person = visit.require_person()
    if person.role != ADMIN_ROLE or ADMIN_ROLE not in visit.site.snapshot.roles:
        text = f"You are signed in as {person.name}, who is not an admin."
        return visit.message(403, "For admins only", text, ("Your account", ACCOUNT_PATH))
    try:
        await visit.read_form()
    except RequestEntityTooLarge:
        text = f"Nothing was changed. Past {UPLOAD_MEGABYTES} MB, use `builderhelp import`."
        return visit.message(413, "That file is too large", text, ("Back", f"{ADMIN_PATH}/import"))

    from builderhelp.web.admin.screens import answer

    return await answer(visit, person.name)


@get("/assets/admin.css", media_type=MediaType.CSS, sync_to_thread=True)
def stylesheet() -> Response[bytes]:
    headers = {"cache-control": "max-age=300", "x-content-type-options": "nosniff"}
    return Response(Path(__file__).with_name("admin.css").read_bytes(), headers=headers)


routes = [dashboard, stylesheet]
