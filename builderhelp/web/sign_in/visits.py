"""One request from a browser: who makes it, whether its form is genuine, and the page that answers it."""

import hmac
import re
import secrets
from typing import Any
from urllib.parse import urlencode

from litestar import MediaType, Response
from litestar.datastructures import Cookie, MultiDict
from litestar.di import NamedDependency
from litestar.exceptions import ClientException

from builderhelp.api.settings import seconds
from builderhelp.oauth.login_throttle import mark_browser
from builderhelp.store.auth.sessions import holder_of, issue_secrets, spend_secret, still_stands
from builderhelp.store.auth.users import User
from builderhelp.web.sign_in.authority import Authority
from builderhelp.web.sign_in.pages import render, security_headers
from builderhelp.web.sign_in.requests import AnyRequest, issuer_of, parameters_of

SIGN_IN_PATH = "/sign-in"
ACCOUNT_PATH = "/account"
MARK_SECONDS = 365 * 86400

Page = Response[str]

_LOCAL_PATH = re.compile(r"/(?![/\\])[!-~]*")


class Interrupted(Exception):
    """Raised in a handler to answer with this page or redirect at once."""

    def __init__(self, page: Page) -> None:
        self.page = page


class Visit:
    """A handler that takes `visit` runs for a POST only if the form holds this browser's CSRF token."""

    def __init__(self, request: AnyRequest, authority: Authority) -> None:
        self.request = request
        self.authority = authority
        self.site = site = authority.worker.site
        self.database = site.store.records
        self.now = site.services.clock()
        self.base_url = issuer_of(request, authority.worker)
        self.query = MultiDict(parameters_of(request.scope["query_string"]))
        self.form: MultiDict[str] = MultiDict()
        self.person: User | None = None
        self._is_https = self.base_url.startswith("https:")
        # On loopback the sites of one machine share their cookies, whatever their ports.
        self._cookie_name = (
            "__Host-builderhelp" if self._is_https else f"builderhelp-{site.store.site_id[:8]}"
        )
        # Before sign-in the cookie is in no table, and serves only to tie forms to this browser.
        self._cookie = request.cookies.get(self._cookie_name) or secrets.token_urlsafe(32)
        self._mark_name = f"{self._cookie_name}-known"
        self.browser_mark = request.cookies.get(self._mark_name, "")

    @property
    def csrf_token(self) -> str:
        return self.site.store.sealer.seal("form", "csrf", self._cookie)

    @property
    def here(self) -> str:
        query = urlencode(list(self.query.multi_items()))
        return self.request.scope["path"] + (f"?{query}" if query else "")

    def next_path(self) -> str:
        """Where `?next=` leads, provided that it stays on this site."""
        path = self.query.get("next", "")
        return path if _LOCAL_PATH.fullmatch(path) else ACCOUNT_PATH

    async def identify(self) -> None:
        if self._cookie_name in self.request.cookies:
            self.person = await holder_of(self.database, "session", self._cookie, self.now)

    async def read_form(self) -> None:
        if self.request.method in ("GET", "HEAD"):
            return
        if self.request.content_type[0] == "multipart/form-data":  # its files are in `request.form()`
            try:
                fields = (await self.request.form()).multi_items()
            except (UnicodeError, LookupError):
                raise ClientException("The form's text is not UTF-8.") from None
            self.form = MultiDict(
                [(name, text.replace("\0", "")) for name, text in fields if isinstance(text, str)]
            )
        else:
            self.form = MultiDict(parameters_of(await self.request.body()))
        is_from_here = self.request.headers.get("origin", self.base_url) == self.base_url
        has_token = hmac.compare_digest(self.form.get("csrf", "").encode(), self.csrf_token.encode())
        if not (is_from_here and has_token):
            advice = "Nothing was changed. Go back, reload the page and try again. Cookies must be allowed."
            raise Interrupted(self.message(403, "That form has expired", advice))

    def require_person(self, back_to: str | None = None) -> User:
        """Who is signed in. Anyone else is sent to sign in, and then back here, or to `back_to`."""
        if self.person is None:
            raise Interrupted(self.redirect(f"{SIGN_IN_PATH}?{urlencode({'next': back_to or self.here})}"))
        return self.person

    async def sign_in(self, person: User) -> None:
        await self.sign_out()
        lifetime = seconds(self.authority.settings.session_lifetime)
        [self._cookie] = await issue_secrets(self.database, "session", [person.name], self.now, lifetime)
        self.person = person
        await self.confirm_person(self.next_path())
        self.browser_mark = mark_browser(self.site.store.sealer, person)

    async def confirm_person(self, back_to: str | None = None) -> None:
        """Between making a secret and handing it out, lest it outlive a reset that came meanwhile."""
        if not await still_stands(self.database, self.require_person(back_to), self._cookie, self.now):
            await self.sign_out()
            self.require_person(back_to)

    async def sign_out(self) -> None:
        if self.person is not None:
            await spend_secret(self.database, self._cookie)
        self.person, self._cookie = None, secrets.token_urlsafe(32)

    def page(self, template: str, /, status: int = 200, leaves_site: bool = False, **values: Any) -> Page:
        """The template, a path under web/, is also given `site_name`, `person` and `csrf_token`."""
        common = {"site_name": self.site.settings.name, "person": self.person, "csrf_token": self.csrf_token}
        return self._respond(
            status, render(template, **common | values), security_headers(leaves_site=leaves_site)
        )

    def message(self, status: int, title: str, text: str, link: tuple[str, str] | None = None) -> Page:
        """`link` is a label and an address."""
        return self.page("sign_in/templates/message.html", status, title=title, text=text, link=link)

    def redirect(self, location: str) -> Page:
        return self._respond(303, "", {**security_headers(), "location": location})

    def _respond(self, status: int, html: str, headers: dict[str, str]) -> Page:
        page = Response(html, status_code=status, headers=headers, media_type=MediaType.HTML)
        for name, value, life in (
            (self._cookie_name, self._cookie, None),
            (self._mark_name, self.browser_mark, MARK_SECONDS),
        ):
            if self.request.cookies.get(name, "") != value:
                page.set_cookie(Cookie(name, value=value, max_age=life, httponly=True, secure=self._is_https))
        return page


async def provide_visit(request: AnyRequest, authority: NamedDependency[Authority]) -> Visit:
    visit = Visit(request, authority)
    await visit.identify()
    await visit.read_form()
    return visit


def answer_interruption(_: AnyRequest, interruption: Interrupted) -> Page:
    return interruption.page
