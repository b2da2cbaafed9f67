"""Who can sign in: invitations, connected agents and revocation."""

from typing import Any

from litestar import post
from litestar.params import URLEncodedBody

from builderhelp.admin import credentials, invitations, people
from builderhelp.admin.invitations import Invitation
from builderhelp.admin.operator import Done
from builderhelp.web.dashboard.page import (
    ADMIN_PATH,
    PAGE_ROWS,
    CurrentDashboard,
    Dashboard,
    PageWithActions,
    TypedForm,
)
from builderhelp.web.session import Page, each_of


class PersonForm(TypedForm):
    person: str = ""


class InvitationForm(PersonForm):
    role: str = ""
    customer: list[str] | str = ""


class AgentForm(PersonForm):
    client: str = ""


class SubjectForm(TypedForm):
    subject: str = ""


class PageOfPeople(PageWithActions):
    """The actions of any page that lists people."""

    @post("/invite")
    async def invite(self, dashboard: CurrentDashboard, data: URLEncodedBody[InvitationForm]) -> Page:
        async def invited() -> Done:
            invitation = Invitation(data.person, data.role, tuple(each_of(data.customer)))
            return (await invitations.invite(dashboard.operator, [invitation]))[0]

        return await self.act(dashboard, invited())

    @post("/reset")
    async def reset(self, dashboard: CurrentDashboard, data: URLEncodedBody[PersonForm]) -> Page:
        return await self.act(dashboard, invitations.reset_password(dashboard.operator, data.person))

    @post("/disable")
    async def disable(self, dashboard: CurrentDashboard, data: URLEncodedBody[PersonForm]) -> Page:
        return await self.act(dashboard, people.disable(dashboard.operator, data.person))

    @post("/enable")
    async def enable(self, dashboard: CurrentDashboard, data: URLEncodedBody[PersonForm]) -> Page:
        return await self.act(dashboard, people.enable(dashboard.operator, data.person))

    @post("/disconnect")
    async def disconnect(self, dashboard: CurrentDashboard, data: URLEncodedBody[AgentForm]) -> Page:
        return await self.act(
            dashboard, people.disconnect_agent(dashboard.operator, data.person, data.client)
        )

    @post("/end_tokens")
    async def end_tokens(self, dashboard: CurrentDashboard, data: URLEncodedBody[SubjectForm]) -> Page:
        return await self.act(dashboard, credentials.end_tokens(dashboard.operator, "subject", data.subject))


class People(PageOfPeople):
    path = f"{ADMIN_PATH}/people"

    async def page(self, dashboard: Dashboard, **outcome: Any) -> Page:
        text, after = dashboard.asked("q"), dashboard.asked("after")
        everyone = await people.list_people(dashboard.operator)
        found = [one for one in everyone if one.name > after and text.lower() in one.name.lower()]
        onward = {"q": text, "after": found[PAGE_ROWS - 1].name} if len(found) > PAGE_ROWS else None
        roles = sorted(dashboard.site.snapshot.roles)
        return dashboard.page("people.html", people=found[:PAGE_ROWS], onward=onward, roles=roles, **outcome)
