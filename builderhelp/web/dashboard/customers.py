"""Customers, their homes and the sale of one, and the people who act for them."""

import msgspec
from litestar import get, post
from litestar.params import URLEncodedBody

from builderhelp.access.roles import customers_first
from builderhelp.admin import customers, sales
from builderhelp.admin.customer_requests import erase_customer, export_customer
from builderhelp.admin.operator import Done
from builderhelp.admin.people import list_people
from builderhelp.api import SiteError
from builderhelp.store.records import directory
from builderhelp.store.records.sales import last_sales
from builderhelp.web.dashboard.outcomes import Outcome
from builderhelp.web.dashboard.page import (
    ADMIN_PATH,
    PAGE_ROWS,
    CurrentDashboard,
    Dashboard,
    PageWithActions,
    TypedForm,
    day_of,
)
from builderhelp.web.dashboard.people import PageOfPeople
from builderhelp.web.session import Page

_SUGGESTED = 1000


class CustomerForm(TypedForm):
    customer: str = ""
    name: str = ""
    parcel: str = ""


class LinkForm(TypedForm):
    parcel: str = ""
    since: str = ""
    until: str = ""


class SaleForm(TypedForm):
    parcel: str = ""
    buyer: str = ""
    name: str = ""
    on: str = ""
    end_access: str = ""


class Customers(PageWithActions):
    path = f"{ADMIN_PATH}/customers"

    async def page(self, dashboard: Dashboard) -> Page:
        text, after = dashboard.asked("q"), dashboard.asked("after")
        found = await directory.find_customers(dashboard.site.store.records, text, after, PAGE_ROWS + 1)
        onward = {"q": text, "after": found[PAGE_ROWS - 1].id} if len(found) > PAGE_ROWS else None
        return dashboard.page("customers.html", customers=found[:PAGE_ROWS], onward=onward)

    @post("/add")
    async def add(self, dashboard: CurrentDashboard, data: URLEncodedBody[CustomerForm]) -> Page:
        async def added() -> Outcome:
            done = await customers.add_customer(dashboard.operator, data.customer, data.name, data.parcel)
            return dashboard.onward(done, OneCustomer.path, id=data.customer)

        return await self.act(dashboard, added())


class OneCustomer(PageOfPeople):
    path = f"{ADMIN_PATH}/customer"

    async def page(self, dashboard: Dashboard) -> Page:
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
        )

    @post("/rename")
    async def rename(self, dashboard: CurrentDashboard, data: URLEncodedBody[CustomerForm]) -> Page:
        return await self.act(
            dashboard, customers.rename_customer(dashboard.operator, dashboard.asked("id"), data.name)
        )

    @post(["/link", "/dates"])
    async def link(self, dashboard: CurrentDashboard, data: URLEncodedBody[LinkForm]) -> Page:
        async def linked() -> Done:
            days = day_of(data.since), day_of(data.until)
            emptied = [
                name for name in ("since", "until") if name in dashboard.fields and not getattr(data, name)
            ]
            return await customers.link_parcel(
                dashboard.operator, dashboard.asked("id"), data.parcel, *days, emptied
            )

        return await self.act(dashboard, linked())

    @post("/unlink")
    async def unlink(self, dashboard: CurrentDashboard, data: URLEncodedBody[LinkForm]) -> Page:
        return await self.act(
            dashboard, customers.unlink_parcel(dashboard.operator, dashboard.asked("id"), data.parcel)
        )

    @post("/erase")
    async def erase(self, dashboard: CurrentDashboard) -> Page:
        async def erased() -> Outcome:
            await dashboard.worker.reporter.flush()
            erasure = await erase_customer(dashboard.operator, dashboard.asked("id"), dry_run=False)
            staying = [f"Not reached: {line.strip()}." for line in erasure.not_reached]
            return dashboard.onward(Done("Erased the customer.", staying), Customers.path)

        return await self.act(dashboard, erased())

    @get("/export")
    async def export(self, dashboard: CurrentDashboard) -> Page:
        id = dashboard.asked("id")
        await dashboard.worker.reporter.flush()
        try:
            exported = await export_customer(dashboard.operator, id, bool(dashboard.asked("everything")))
        except SiteError as error:
            return dashboard.not_found("Nothing to export", error)
        body = msgspec.json.format(msgspec.json.encode(exported.document))
        return dashboard.download(f"customer-{id}.json", "application/json", body)


class Sale(PageWithActions):
    path = f"{ADMIN_PATH}/sale"
    opt = {"tab": "Customers"}  # noqa: RUF012

    async def page(self, dashboard: Dashboard) -> Page:
        site, database, parcel, error = dashboard.site, dashboard.site.store.records, None, None
        try:
            parcel = await site.parcel_id(dashboard.asked("parcel")) if dashboard.asked("parcel") else None
        except SiteError as fault:
            error = fault
        sale = next(iter(await last_sales(database, parcel)), None) if parcel else None
        return dashboard.page(
            "sale.html",
            error,
            parcel=parcel,
            links=await site.services.records.links_of_parcel(parcel) if parcel else [],
            sale=sale,
            follows=sales.what_each_sees(site, sale) if sale else [],
            customers=await directory.find_customers(database, "", "", _SUGGESTED),
        )

    @post(["/record", "/change"])
    async def record(self, dashboard: CurrentDashboard, data: URLEncodedBody[SaleForm]) -> Page:
        async def recorded() -> Outcome:
            if (on := day_of(data.on)) is None:
                raise SiteError("Give the day of sale.")
            ends_access, name = bool(data.end_access), data.name or None
            done = await sales.record_sale(dashboard.operator, data.parcel, data.buyer, on, ends_access, name)
            headline = Done(done.message.partition("\n")[0], done.notes)  # the page says the rest
            return dashboard.onward(headline, self.path, parcel=data.parcel)

        return await self.act(dashboard, recorded())

    @post("/call_off")
    async def call_off(self, dashboard: CurrentDashboard, data: URLEncodedBody[SaleForm]) -> Page:
        return await self.act(dashboard, sales.call_off_sale(dashboard.operator, data.parcel))
