"""What every page of the dashboard shares: its guard, its frame, and how an action's outcome is shown."""

from collections.abc import Awaitable, Mapping
from contextlib import suppress
from datetime import datetime
from typing import Any
from urllib.parse import urlencode

from litestar import HttpMethod, get, route
from litestar.di import NamedDependency, Provide
from litestar.handlers import BaseRouteHandler
from msgspec import Struct

from builderhelp.admin.operator import ADMIN_ROLE, Done, operator_on
from builderhelp.admin.report import percent
from builderhelp.api import SiteError
from builderhelp.engine.sealing import BrokenSeal
from builderhelp.values.wording import written_day
from builderhelp.web.session import (
    ACCOUNT_PATH,
    AnyRequest,
    Interrupted,
    Page,
    PageController,
    Session,
    read_session,
    require_genuine_form,
)

ADMIN_PATH = "/admin"
PAGE_ROWS = 50
_TABS = {
    "Figures": ADMIN_PATH,
    **{
        name: f"{ADMIN_PATH}/{name.lower().replace(' ', '-')}"
        for name in ("Retiring", "Health", "Audit", "Customers", "People", "Import", "View as")
    },
}


class TypedForm(Struct):
    """A form of the dashboard's. Spaces around what was typed mean nothing."""

    def __post_init__(self) -> None:
        for name in self.__struct_fields__:
            if isinstance(value := getattr(self, name), str):
                setattr(self, name, value.strip())


class Dashboard:
    """One request by an admin."""

    def __init__(self, session: Session, form: Mapping[str, Any]) -> None:
        controller: Any = session.request.route_handler.owner
        self.session, self.site, self.worker = session, session.site, session.authority.worker
        self.admin = session.require_person().name
        self.operator = operator_on(self.site, self.admin, self.site.services.audit_buffer)
        self.form = form
        self.path: str = controller.path
        self._query = {name: text for name, text in session.query.items() if name != "done"}

    def asked(self, name: str) -> str:
        return self._query.get(name, "").strip()

    def page(self, template: str, error: object = None, done: Done | None = None, **values: Any) -> Page:
        def typed(action: str, name: str, otherwise: str = "") -> str:
            """A form that was refused keeps what was typed in it."""
            is_refused = error and self.session.request.scope["path"] == f"{self.path}/{action}"
            return str(self.form.get(name, "")) if is_refused else otherwise

        def moment(at: float, with_seconds: bool = False) -> str:
            when = datetime.fromtimestamp(at, self.site.snapshot.timezone)
            return f"{written_day(when)}, {when:%H:%M}" + f":{when:%S}" * with_seconds

        common = {
            "tabs": _TABS,
            "tab": next(name for name, address in _TABS.items() if address.startswith(self.path)),
            "path": self.path,
            "action_url": lambda action: f"{self.path}/{action}?{urlencode(self._query)}".rstrip("?"),
            "base_url": self.session.base_url,
            "admin": self.admin,
            "query": self._query,
            "form": self.form,
            "error": error and str(error),
            "done": done or self._earlier_outcome(),
            "page_rows": PAGE_ROWS,
            "typed": typed,
            "day": written_day,
            "moment": moment,
            "percent": percent,
            "count": "{:,.0f}".format,
        }
        return self.session.page(f"dashboard/{template}", 422 if error else 200, False, **common | values)

    def onward(self, done: Done, path: str | None = None, **query: str) -> Page:
        """So that reloading does nothing again. The notice is sealed, so that no link can forge one."""
        notice = self.site.store.sealer.seal(done, "notice", self.admin)
        return self.session.redirect(
            f"{path or self.path}?{urlencode({**(query or self._query), 'done': notice})}"
        )

    def _earlier_outcome(self) -> Done | None:
        with suppress(BrokenSeal):
            return self.site.store.sealer.open(self.session.query.get("done", ""), Done, "notice", self.admin)
        return None

    def not_found(self, title: str, text: str) -> Page:
        return self.session.message(404, title, text, ("The dashboard", ADMIN_PATH))


async def require_admin(request: Any, handler: BaseRouteHandler) -> None:
    """Before the body is read, so that no stranger can have a large one stored."""
    session: Session = request.state.session
    controller: Any = handler.owner
    query = session.here.partition("?")[2]
    person = session.require_person(None if request.method == "GET" else f"{controller.path}?{query}")
    if person.role != ADMIN_ROLE or ADMIN_ROLE not in session.site.snapshot.roles:
        text = f"You are signed in as {person.name}, who is not an admin."
        raise Interrupted(session.message(403, "For admins only", text, ("Your account", ACCOUNT_PATH)))


async def _dashboard(request: AnyRequest) -> Dashboard:
    return Dashboard(request.state.session, await request.form() if request.method == "POST" else {})


CurrentDashboard = NamedDependency[Dashboard]


class DashboardController(PageController):
    """Its handlers take `dashboard`."""

    guards = (read_session, require_admin, require_genuine_form)  # type: ignore[assignment]
    dependencies = {"dashboard": Provide(_dashboard)}  # noqa: RUF012
    request_max_body_size = 1 << 20


class PageWithActions(DashboardController):
    async def page(self, dashboard: Dashboard, **outcome: Any) -> Page:
        """`outcome` is the `error` or the `done` to show with it."""
        raise NotImplementedError

    @get()
    async def show(self, dashboard: CurrentDashboard) -> Page:
        return await self.page(dashboard)

    async def act(self, dashboard: Dashboard, action: Awaitable[Done | Page]) -> Page:
        try:
            done = await action
        except SiteError as error:
            return await self.page(dashboard, error=error)
        if not isinstance(done, Done):
            return done
        # A link is a secret, so it is shown in this answer and never put in an address.
        return await self.page(dashboard, done=done) if done.link else dashboard.onward(done)


class NoSuchPage(DashboardController):
    path = ADMIN_PATH

    @route("/{rest:path}", http_method=(HttpMethod.GET, HttpMethod.POST))
    async def show(self, dashboard: CurrentDashboard) -> Page:
        return dashboard.not_found("No such page", "The dashboard has nothing at this address.")
