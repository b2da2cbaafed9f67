"""The ways in and out: a password, an invitation or reset link, and a one-time sign-in link."""

import math

from litestar import post, route
from litestar.di import NamedDependency
from litestar.params import FromPath
from msgspec.structs import replace

from builderhelp.api.errors import SiteError
from builderhelp.oauth import passwords
from builderhelp.oauth.accounts import PASSWORD_LINK_PATH, SIGN_IN_LINK_PATH
from builderhelp.oauth.login_throttle import check_password
from builderhelp.store.auth.sessions import Purpose, holder_of, spend_secret
from builderhelp.store.auth.throttles import Throttled
from builderhelp.store.auth.users import User, save_password
from builderhelp.web.sign_in.requests import GET_AND_POST, address_of
from builderhelp.web.sign_in.visits import ACCOUNT_PATH, SIGN_IN_PATH, Interrupted, Page, Visit


@route(SIGN_IN_PATH, http_method=GET_AND_POST)
async def sign_in(visit: NamedDependency[Visit]) -> Page:
    def form(status: int = 200, problem: str | None = None) -> Page:
        name = visit.form.get("name", "")
        return visit.page("sign_in/templates/sign_in.html", status, True, name=name, problem=problem)

    if visit.request.method == "GET":
        return form() if visit.person is None else visit.redirect(visit.next_path())
    try:
        person = await _checked(visit, visit.form.get("name", ""), visit.form.get("password", ""))
    except Throttled as throttled:
        return _with_wait(form(429, _wait_advice(throttled)), throttled)
    if person is None:
        return form(400, "That name and password do not match an account.")
    await visit.sign_in(person)
    return visit.redirect(visit.next_path())


@post("/sign-out")
async def sign_out(visit: NamedDependency[Visit]) -> Page:
    await visit.sign_out()
    return visit.redirect(visit.next_path() if "next" in visit.query else SIGN_IN_PATH)


@route(PASSWORD_LINK_PATH + "/{secret:str}", http_method=GET_AND_POST)
async def welcome(visit: NamedDependency[Visit], secret: FromPath[str]) -> Page:
    person = await _holder(visit, "password link", secret)
    return await _set_password(visit, person, secret)


@route(ACCOUNT_PATH + "/password", http_method=GET_AND_POST)
async def change_password(visit: NamedDependency[Visit]) -> Page:
    return await _set_password(visit, visit.require_person(), None)


@route(SIGN_IN_LINK_PATH + "/{secret:str}", http_method=GET_AND_POST)
async def enter(visit: NamedDependency[Visit], secret: FromPath[str]) -> Page:
    person = await _holder(visit, "sign-in link", secret)
    if visit.request.method == "GET":  # mail and chat programs fetch links to preview them
        return visit.page("sign_in/templates/enter.html", leaves_site=True, name=person.name)
    # The session comes first, so that a revocation finds either it or the link.
    await visit.sign_in(person)
    if not await spend_secret(visit.database, secret):
        await visit.sign_out()
        raise _dead_link(visit)
    return visit.redirect(visit.next_path())


async def _set_password(visit: Visit, person: User, link: str | None) -> Page:
    """The right to is shown by a link, or else by the current password."""

    def form(status: int = 200, problem: str | None = None) -> Page:
        values = {"name": person.name, "by_link": link is not None, "min_length": passwords.MIN_LENGTH}
        return visit.page("sign_in/templates/password.html", status, False, problem=problem, **values)

    if visit.request.method == "GET":
        return form()
    password = visit.form.get("password", "")
    try:
        passwords.require_strong(password, person.name)
        if password != visit.form.get("again"):
            raise SiteError("The two passwords differ. Type the same one twice.")
        if link is None and not await _checked(visit, person.name, visit.form.get("current", "")):
            raise SiteError("That is not your current password.")
        password_hash = await passwords.hash_password(password)
    except SiteError as problem:
        return form(400, str(problem))
    except Throttled as throttled:
        return _with_wait(form(429, _wait_advice(throttled)), throttled)
    if link is not None and not await spend_secret(visit.database, link):
        raise _dead_link(visit)
    if not await save_password(visit.database, person, password_hash):
        return form(409, "Your account was changed just now, so this password was not saved.")
    await visit.sign_in(replace(person, password_hash=password_hash))
    return visit.redirect(f"{ACCOUNT_PATH}?done=password")


async def _checked(visit: Visit, name: str, password: str) -> User | None:
    address, mark = address_of(visit.request), visit.browser_mark
    return await check_password(visit.site.store, name, password, address=address, mark=mark, now=visit.now)


async def _holder(visit: Visit, purpose: Purpose, secret: str) -> User:
    person = await holder_of(visit.database, purpose, secret, visit.now)
    if person is None:
        raise _dead_link(visit)
    return person


def _dead_link(visit: Visit) -> Interrupted:
    advice = f"It has been used, or has expired. If you need another, ask {visit.site.settings.name}."
    return Interrupted(visit.message(404, "This link no longer works", advice, ("Sign in", SIGN_IN_PATH)))


def _wait_advice(throttled: Throttled) -> str:
    minutes = math.ceil(throttled.seconds / 60)
    return f"Too many attempts. Try again in {'a minute' if minutes == 1 else f'{minutes} minutes'}."


def _with_wait(page: Page, throttled: Throttled) -> Page:
    page.set_header("retry-after", str(throttled.seconds))
    return page


routes = [sign_in, sign_out, welcome, change_password, enter]
