"""Documents: uploading them for a home, a model or a community, and deleting them."""

from litestar import post
from litestar.params import URLEncodedBody

from builderhelp.admin import filing
from builderhelp.admin.operator import Done
from builderhelp.api import Filing, SiteError, SourceDown
from builderhelp.web.dashboard.page import (
    ADMIN_PATH,
    PAGE_ROWS,
    TAKES_FILES,
    CurrentDashboard,
    Dashboard,
    PageWithActions,
    TypedForm,
)
from builderhelp.web.session import Page

# What homes may share, with the section and field that say so.
_GROUPS = {
    "A community": ("job", "community"),
    "A model of house": ("job", "plan"),
    "A model of equipment": ("equipment", "model"),
}


class DocumentForm(TypedForm):
    source: str = ""
    path: str = ""


class Documents(PageWithActions):
    path = f"{ADMIN_PATH}/documents"

    async def page(self, dashboard: Dashboard) -> Page:
        site, text, after, error = dashboard.site, dashboard.asked("q"), dashboard.asked("after"), None
        try:
            listed = [
                (source, file, filing.audience(own))
                for source, file, own in await filing.list_documents(site)
            ]
        except SourceDown:
            listed, error = [], "The documents cannot be reached just now. Health has the cause."
        found = [
            one for one in listed if one[1].path > after and text.lower() in f"{one[1].path} {one[2]}".lower()
        ]
        found.sort(key=lambda one: one[1].path)
        return dashboard.page(
            "documents.html",
            error,
            documents=found[:PAGE_ROWS],
            is_down=bool(error),
            onward={"q": text, "after": found[PAGE_ROWS - 1][1].path} if len(found) > PAGE_ROWS else None,
            sources=list(filing.cabinets(site)),
            groups={
                title: (".".join(by), await filing.homes_by_value(site, *by)) for title, by in _GROUPS.items()
            },
        )

    @post("/upload", **TAKES_FILES)
    async def upload(self, dashboard: CurrentDashboard) -> Page:
        async def filed() -> Done:
            form = {name: values[0].strip() for name, values in dashboard.fields.items()}
            place, sent = _filing(form), [(file.filename, await file.read()) for file in dashboard.files]
            if await filing.set_up_documents(dashboard.operator):
                await dashboard.worker.refresh()
            source, replaces = form.get("source", ""), bool(form.get("replace"))
            return await filing.file_documents(dashboard.operator, source, place, sent, replaces=replaces)

        return await self.act(dashboard, filed())

    @post("/delete")
    async def delete(self, dashboard: CurrentDashboard, data: URLEncodedBody[DocumentForm]) -> Page:
        return await self.act(dashboard, filing.remove_document(dashboard.operator, data.source, data.path))


def _filing(form: dict[str, str]) -> Filing:
    """Anything unclear is refused, since a wrong guess would show one home's papers to others."""
    homes, home, customer, readers = (form.get(name, "") for name in ("homes", "home", "customer", "readers"))
    if homes == "one":
        if not home:
            raise SiteError("Say which home these are for.")
        if readers not in ("all", "customer", "staff") or (readers == "customer") != bool(customer):
            raise SiteError("Say who may open them. Give a customer's id only with “One customer”.")
        return Filing(home=home, customer=customer or None, is_for_staff=readers == "staff")
    if home or customer or readers:
        raise SiteError(
            "To name a home or who may open its documents, choose “One home”. Else leave those empty."
        )
    by, _, value = homes.partition("=")
    section, _, field = by.partition(".")
    if homes != "all" and (section, field) not in _GROUPS.values():
        raise SiteError("Say which homes these are for.")
    return Filing() if homes == "all" else Filing(section=section, field=field, value=value)
