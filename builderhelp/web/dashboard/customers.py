"""Customers, their parcels, and the people who act for them."""

from datetime import date
from typing import Any

from litestar import post
from litestar.params import URLEncodedBody

from builderhelp.access.roles import customers_first
from builderhelp.admin import customers, grants
from builderhelp.admin.operator import Done
from builderhelp.admin.people import list_people, require_user
from builderhelp.api import SiteError
from builderhelp.store.records import directory
from builderhelp.web.dashboard.page import (
    ADMIN_PATH,
    PAGE_ROWS,
    CurrentDashboard,
    Dashboard,
    PageWithActions,
    TypedForm,
)
from builderhelp.web.dashboard.people import PageOfPeople, PersonForm
from builderhelp.web.session import Page


class CustomerForm(TypedForm):
    customer: str = ""
    name: str = ""
    parcel: str = ""


class LinkForm(TypedForm):
    parcel: str = ""
    since: str = ""
    until: str = ""


class Customers(PageWithActions):
    path = f"{ADMIN_PATH}/customers"

    async def page(self, dashboard: Dashboard, **outcome: Any) -> Page:
        text, after = dashboard.asked("q"), dashboard.asked("after")
        found = await directory.find_customers(dashboard.site.store.records, text, after, PAGE_ROWS + 1)
        onward = {"q": text, "after": found[PAGE_ROWS - 1].id} if len(found) > PAGE_ROWS else None
        return dashboard.page("customers.html", customers=found[:PAGE_ROWS], onward=onward, **outcome)

    @post("/add")
    async def add(self, dashboard: CurrentDashboard, data: URLEncodedBody[CustomerForm]) -> Page:
        async def added() -> Page:
            done = await customers.add_customer(dashboard.operator, data.customer, data.name, data.parcel)
            return dashboard.onward(done, OneCustomer.path, id=data.customer)

        return await self.act(dashboard, added())


class OneCustomer(PageOfPeople):
    path = f"{ADMIN_PATH}/customer"

    async def page(self, dashboard: Dashboard, **outcome: Any) -> Page:
        site, id = dashboard.site, dashboard.asked("id")
        if not (found := await directory.list_customers(site.store.records, id)):
            return dashboard.not_found("Nothing to show", f'No customer "{id}". Find them under Customers.')
        also_held = {
            link.parcel: []
            if link.until
            else sorted({*await customers.open_holders(site, link.parcel)} - {id})
            for link in found[0].links
        }
        return dashboard.page(
            "customer.html",
            customer=found[0],
            also_held=also_held,
            people=[one for one in await list_people(dashboard.operator) if id in one.customers],
            roles=[role.name for role in customers_first(site.snapshot.roles) if role.reach != "all"],
            **outcome,
        )

    @post("/rename")
    async def rename(self, dashboard: CurrentDashboard, data: URLEncodedBody[CustomerForm]) -> Page:
        return await self.act(
            dashboard, customers.rename_customer(dashboard.operator, dashboard.asked("id"), data.name)
        )

    @post("/link")
    async def link(self, dashboard: CurrentDashboard, data: URLEncodedBody[LinkForm]) -> Page:
        async def linked() -> Done:
            days = _day(data.since), _day(data.until)
            return await customers.link_parcel(dashboard.operator, dashboard.asked("id"), data.parcel, *days)

        return await self.act(dashboard, linked())

    @post("/unlink")
    async def unlink(self, dashboard: CurrentDashboard, data: URLEncodedBody[LinkForm]) -> Page:
        return await self.act(
            dashboard, customers.unlink_parcel(dashboard.operator, dashboard.asked("id"), data.parcel)
        )

    @post("/grant")
    async def grant(self, dashboard: CurrentDashboard, data: URLEncodedBody[PersonForm]) -> Page:
        async def granted() -> Done:
            user = await require_user(dashboard.operator.records, data.person)  # the form asks for one
            return await grants.add_grants(dashboard.operator, user.name, [dashboard.asked("id")])

        return await self.act(dashboard, granted())

    @post("/end_grant")
    async def end_grant(self, dashboard: CurrentDashboard, data: URLEncodedBody[PersonForm]) -> Page:
        return await self.act(
            dashboard, grants.end_grants(dashboard.operator, data.person, [dashboard.asked("id")])
        )


def _day(text: str) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise SiteError(f'"{text}" is not a date. Write one such as 2027-01-31.') from None
