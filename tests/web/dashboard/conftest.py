import html
import re

import httpx2
import lxml.html
import pytest

from builderhelp.testing import ScratchSite

# An option, a command, or one of the site's files. The audit trail has a client named builderhelp.
TERMINAL_WORDS = re.compile(r"(?<![\w-])--[a-z]|(?<!by )builderhelp [a-z]|`|\.toml|command line|policies/")


class Browser:
    """A signed-in person, without a real browser."""

    def __init__(self, site, name, role, *options):
        if role:  # else they have an account
            site.run("user", "invite", name, "--role", role, *options)
        self.http = httpx2.Client(base_url=site.url, timeout=60, trust_env=False, follow_redirects=True)
        link = re.search(r"/enter/[\w-]+", site.run("user", "link", name))[0]
        self.csrf = self.value_of(self.http.get(link), "csrf")
        self.csrf = self.value_of(self.http.post(link, data={"csrf": self.csrf}), "csrf")

    def get(self, path, **query):
        return self.http.get(path, params=query or None)

    def post(self, page, action, files=None, **fields):
        page = httpx2.URL(page)
        return self.http.post(
            page.copy_with(path=f"{page.path}/{action}"), data={"csrf": self.csrf, **fields}, files=files
        )

    def do(self, page, action, **fields):
        """Posts, and agrees to each question."""
        return self.agree(self.post(page, action, **fields))

    def agree(self, page):
        while 'name="agreed"' in page.text:
            [button] = lxml.html.fromstring(page.text).xpath("//form[input[@name='agreed']]//button")
            page = self.press(page, button.text)
        return page

    def press(self, page, label, files=None, **changes):
        """Sends the form of the first button whose name starts so, as a browser would."""
        button = next(
            one
            for one in lxml.html.fromstring(page.text).iter("button")
            if (one.get("aria-label") or one.text_content().strip()).startswith(label)
        )
        form, fields = next(button.iterancestors("form")), {}
        for name, value in [*form.form_values(), (button.get("name"), button.get("value"))]:
            fields.setdefault(name, []).append(value)
        fields.pop(None, None)
        answer = self.http.post(button.get("formaction") or form.action, data=fields | changes, files=files)
        assert answer.request.method == "GET", "a reload would send the form again"
        assert not TERMINAL_WORDS.search(self.text_of(answer)), self.text_of(answer)
        return answer

    def reload(self, page):
        return self.http.get(page.url)

    @staticmethod
    def value_of(page, name):
        return html.unescape(re.search(rf'name="{name}" value="([^"]*)"', page.text)[1])

    @staticmethod
    def text_of(page):
        main = page.text.partition("<main>")[2]
        return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", main)).split())


@pytest.fixture(scope="session")
def sign_in():
    return Browser


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    """A site with one home, which Ames sold to Boyd. A module's tests share it."""
    with ScratchSite(tmp_path_factory.mktemp("admin") / "site") as site:
        rows = [
            {"parcel": "1", "customer": "ames", "color": "Ames Amber", "cost": "711"},
            {"parcel": "1", "customer": "boyd", "color": "Boyd Blue", "cost": "822"},
        ]
        site.add_rows("paint", rows, "--customer=customer", "--scope=selections:read")
        site.add_customer("ames")
        site.add_customer("boyd")
        site.run("customer", "link", "ames", "test:1", "--until=2020-01-01")
        site.run("customer", "link", "boyd", "test:1", "--from=2020-01-01")
        yield site


@pytest.fixture(scope="module")
def admin(office):
    browser = Browser(office, "ada", "admin")
    yield browser
    browser.http.close()
