"""What a page works with once its visitor is known to be an admin, and what it answers."""

from collections.abc import Mapping, Sequence
from datetime import date
from typing import Any

from litestar.datastructures import MultiDict, UploadFile
from msgspec import Struct

from builderhelp.api.errors import SiteError
from builderhelp.api.hooks import CallRecord
from builderhelp.server.worker import Worker
from builderhelp.site.open_site import LOCAL_CLIENT, OpenSite
from builderhelp.store.activity import audit
from builderhelp.web.admin.routes import ADMIN_ROLE

PAGE_ROWS = 50


class Page(Struct, frozen=True):
    template: str
    values: Mapping[str, Any]


class Done(Struct, frozen=True):
    """A change that was made. The browser is sent on, so that reloading does not make it again."""

    notice: str
    path: str | None = None  # with a query; else the page that it came from
    link: str | None = None  # a secret: it is shown in this answer, and never put in an address


class Fields:
    """A query string or a form."""

    def __init__(self, given: MultiDict[str]) -> None:
        self._given = given

    def all(self, name: str) -> list[str]:
        return [text for one in self._given.getall(name, []) if (text := one.strip())]

    def text(self, name: str) -> str:
        return next(iter(self.all(name)), "")

    def prefixed(self, prefix: str) -> dict[str, str]:
        names = (name for name in self._given if name.startswith(prefix) and self.text(name))
        return {name.removeprefix(prefix): self.text(name) for name in names}

    def day(self, name: str) -> date | None:
        try:
            return date.fromisoformat(self.text(name)) if self.text(name) else None
        except ValueError:
            raise SiteError(f'"{self.text(name)}" is not a date. Write one such as 2027-01-31.') from None


class Desk(Struct, frozen=True, kw_only=True):
    worker: Worker
    admin: str
    base_url: str
    query: Fields
    form: Fields
    file: UploadFile | None

    @property
    def site(self) -> OpenSite:
        return self.worker.site

    @property
    def now(self) -> float:
        return self.site.services.clock()

    def require_audit(self) -> None:
        if self.site.services.audit_buffer.is_full:
            raise SiteError("The audit trail cannot be written, so nothing was done. Try later.")

    def record(
        self, what: str, detail: str = "", parcels: Sequence[str] = (), customers: Sequence[str] = ()
    ) -> None:
        who = self.admin, LOCAL_CLIENT, ADMIN_ROLE
        self.site.services.audit_buffer.records.append(
            CallRecord(self.now, *who, "dashboard", what, parcels, customers, audit.ALLOWED, detail[:300])
        )
