"""The dashboard's pages, the forms that each takes, and how their outcomes reach the browser."""

from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from datetime import datetime
from urllib.parse import urlencode

from litestar import Response
from litestar.datastructures import UploadFile
from msgspec import Struct

from builderhelp.admin.report import percent
from builderhelp.api.errors import SiteError
from builderhelp.engine.sealing import BrokenSeal
from builderhelp.values.wording import written_day
from builderhelp.web.admin import (
    audit_search,
    charts,
    customers,
    health,
    overview,
    people,
    uploading,
    view_as,
)
from builderhelp.web.admin.desk import PAGE_ROWS, Desk, Done, Fields, Page
from builderhelp.web.admin.routes import ADMIN_PATH, UPLOAD_MEGABYTES
from builderhelp.web.sign_in.visits import Visit

Action = Callable[[Desk], Awaitable[Page | Done]]


class Screen(Struct, frozen=True):
    tab: str
    show: Callable[[Desk], Awaitable[Page]]
    actions: Mapping[str, Action] = {}  # by the form's field "do"


_ON_PEOPLE: dict[str, Action] = {
    "invite": people.invite,
    "reset": people.reset,
    "disable": people.disable,
    "enable": people.enable,
    "disconnect": people.disconnect,
    "end_tokens": people.end_tokens,
}
_ON_CUSTOMER: dict[str, Action] = {
    "rename": customers.rename,
    "link": customers.link,
    "unlink": customers.unlink,
    "grant": people.grant,
    "end_grant": people.end_grant,
}
_ON_UPLOAD: dict[str, Action] = {
    "upload": uploading.receive,
    "preview": uploading.preview,
    "import": uploading.run,
    "discard": uploading.discard,
}
SCREENS = {
    "/admin": Screen("Figures", overview.show_figures),
    "/admin/retiring": Screen("Retiring", overview.show_retiring),
    "/admin/health": Screen("Health", health.show),
    "/admin/audit": Screen("Audit", audit_search.show),
    "/admin/customers": Screen("Customers", customers.show_all, {"add": customers.add}),
    "/admin/customer": Screen("Customers", customers.show_one, _ON_CUSTOMER | _ON_PEOPLE),
    "/admin/people": Screen("People", people.show, _ON_PEOPLE),
    "/admin/import": Screen("Import", uploading.show, _ON_UPLOAD),
    "/admin/view-as": Screen("View as", view_as.show),
}
_TABS = {screen.tab: path for path, screen in SCREENS.items() if screen.show is not customers.show_one}


async def answer(visit: Visit, admin: str) -> Response[str]:
    path, back = visit.request.scope["path"].rstrip("/"), ("The dashboard", ADMIN_PATH)
    screen, is_post = SCREENS.get(path), visit.request.method == "POST"
    desk = await _desk(visit, admin)
    action = screen and screen.actions.get(desk.form.text("do"))
    if screen is None or (is_post and action is None):
        return visit.message(404, "No such page", "The dashboard has nothing at this address.", back)
    outcome: Page | Done | None = None
    values: dict[str, object] = {"tab": screen.tab, "done": None if is_post else _earlier_outcome(desk)}
    try:
        outcome = await action(desk) if action else None
    except SiteError as error:
        values |= {"error": str(error), "failed": desk.form.text("do")}
    if isinstance(outcome, Done):
        if outcome.link is None:
            return visit.redirect(_onward(visit, desk, outcome))
        values["done"] = outcome
    try:
        page = outcome if isinstance(outcome, Page) else await screen.show(desk)
    except SiteError as error:
        return visit.message(404, "Nothing to show", str(error), back)
    return _render(visit, desk, page.template, {**values, **page.values})


async def _desk(visit: Visit, admin: str) -> Desk:
    is_multipart = visit.request.method == "POST" and visit.request.content_type[0] == "multipart/form-data"
    file = (await visit.request.form()).get("file") if is_multipart else None
    return Desk(
        worker=visit.authority.worker,
        admin=admin,
        base_url=visit.base_url,
        query=Fields(visit.query),
        form=Fields(visit.form),
        file=file if isinstance(file, UploadFile) else None,
    )


def _onward(visit: Visit, desk: Desk, done: Done) -> str:
    """The notice is sealed, so that no link from elsewhere can put words on the page."""
    notice = desk.site.store.sealer.seal(done.notice, "notice", desk.admin)
    if done.path is not None:
        return f"{done.path}&done={notice}"
    return f"{visit.request.scope['path']}?{urlencode({**visit.query, 'done': notice})}"


def _earlier_outcome(desk: Desk) -> Done | None:
    with suppress(BrokenSeal):
        return Done(desk.site.store.sealer.open(desk.query.text("done"), str, "notice", desk.admin))
    return None


def _render(visit: Visit, desk: Desk, template: str, values: Mapping[str, object]) -> Response[str]:
    def typed(action: str, name: str, otherwise: str = "") -> str:
        """A form that was refused keeps what was typed in it."""
        return desk.form.text(name) if values.get("failed") == action else otherwise

    def moment(at: float, with_seconds: bool = False) -> str:
        when = datetime.fromtimestamp(at, desk.site.snapshot.timezone)
        return f"{written_day(when)}, {when:%H:%M}" + f":{when:%S}" * with_seconds

    common = {
        "tabs": _TABS,
        "admin": desk.admin,
        "query": desk.query,
        "form": desk.form,
        "error": None,
        "frame": charts,
        "page_rows": PAGE_ROWS,
        "upload_megabytes": UPLOAD_MEGABYTES,
        "typed": typed,
        "day": written_day,
        "moment": moment,
        "percent": percent,
        "count": "{:,.0f}".format,
    }
    status = 422 if values.get("error") else 200
    return visit.page(f"admin/templates/{template}", status, False, **{**common, **values})
