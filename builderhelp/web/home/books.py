"""A customer's handover book, for the dashboard."""

from litestar import get

from builderhelp.access.roles import customers_first
from builderhelp.admin.book import make_book
from builderhelp.api import SiteError, ToolError
from builderhelp.web.dashboard.page import CurrentDashboard, DashboardController
from builderhelp.web.home.pages import book_page
from builderhelp.web.session import HOME_PATH, Page


class CustomerBooks(DashboardController):
    path = f"{HOME_PATH}/customer-book"
    opt = {"tab": "Customers"}  # noqa: RUF012

    @get()
    async def show(self, dashboard: CurrentDashboard) -> Page:
        roles = [one.name for one in customers_first(dashboard.site.snapshot.roles) if one.reach == "own"]
        role = dashboard.asked("role") or next(iter(roles), "homeowner")
        try:
            book = await make_book(
                dashboard.operator, dashboard.asked("parcel"), dashboard.asked("customer"), role
            )
        except (SiteError, ToolError) as error:
            return dashboard.not_found("No book was made", str(error))
        return book_page(book, dashboard.session)
