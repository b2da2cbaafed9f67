"""Nothing is cut off, at any width or on paper; axe finds no fault; the keyboard reaches everything."""

import os
from pathlib import Path

import pypdfium2
import pytest

from tests.conformance.node import FOLDER
from tests.oauth.flows import Person
from tests.presentation.awkward import HOME, MARKUP
from tests.presentation.browsing import cut_off, keep_picture, mount_view, set_scheme, sign_in, unfold
from tests.web.chromium import chromium_page

pytestmark = pytest.mark.slow

PLACES = ["chat", "browser", "list", "paper"]


async def opened(page, site, place):
    if place == "chat":
        return await mount_view(page, site.agent("homeowner", "ann"))
    await sign_in(page, Person(site, "office", []) if place == "list" else site.ann)
    paths = {"browser": "?find=filter", "list": "", "paper": f"/book?parcel={HOME}"}
    await page.goto(f"{site.url}/home{paths[place]}")
    return page.main_frame


@pytest.mark.parametrize("place", PLACES)
async def test_no_value_is_cut_off_and_markup_stays_text(awkward, place):
    async with chromium_page() as page:
        frame = await opened(page, awkward, place)
        await unfold(frame)
        for width in (320, 390, *range(355, 1060, 72), 1280):
            await page.set_viewport_size({"width": width, "height": 7000})
            await frame.wait_for_function(f"() => innerWidth === {width}")
            assert await cut_off(frame) == [], width
            for scheme in ("light", "dark") if width in (320, 390, 1280) else ():
                await set_scheme(frame, scheme)
                await keep_picture(page, f"{place}-{width}-{scheme}")
        assert await frame.title() != "ran" and await frame.locator("main img, main script").count() == 0
        assert place == "list" or MARKUP in await frame.inner_text("main")


@pytest.mark.parametrize("place", PLACES)
async def test_axe_finds_no_fault(awkward, place):
    axe = FOLDER / "node_modules/axe-core/axe.min.js"
    if not axe.exists():
        pytest.skip("`npm install` has not been run in tests/conformance")
    async with chromium_page() as page:
        frame = await opened(page, awkward, place)
        await unfold(frame)
        # Its time grows with each row, and the rest are like the first.
        await frame.evaluate("document.querySelectorAll('tr:nth-child(n+4)').forEach((one) => one.remove())")
        await frame.evaluate(axe.read_text())
        for width, scheme in ((320, "dark"), (1280, "light")):
            await page.set_viewport_size({"width": width, "height": 800})
            await set_scheme(frame, scheme)
            found = await frame.evaluate("axe.run({rules: {'target-size': {enabled: true}}})")
            assert [(one["id"], one["nodes"][0]["html"]) for one in found["violations"]] == []
            assert len(found["passes"]) > 10


@pytest.mark.parametrize("place", ["chat", "browser"])
async def test_the_keyboard_opens_every_section_and_reaches_every_control(awkward, place):
    mark = """() => {
      document.activeElement.dataset.reached = "";
      return document.activeElement.matches("details:not([open]) > summary");
    }"""
    async with chromium_page() as page:
        frame = await opened(page, awkward, place)
        for _ in range(40):
            await page.keyboard.press("Tab")
            if await frame.evaluate(mark):
                await page.keyboard.press("Enter")
                await frame.locator("details:has(summary:focus) .source").wait_for()
        assert await frame.locator("details").count() == await frame.locator("details[open]").count() > 10
        controls = ":is(a, button, summary, input:not([type=hidden])):not([data-reached])"
        assert await frame.locator(controls).all_inner_texts() == []
        await frame.get_by_text("Next rows").press("Enter")
        await frame.get_by_text("Rows 251 to 260 of 260").wait_for()


@pytest.mark.parametrize(("paper", "width"), [("A4", 680), ("Letter", 702)])
async def test_on_paper_every_value_is_within_the_margins(awkward, paper, width):
    async with chromium_page() as page:
        frame = await opened(page, awkward, "paper")
        await page.set_viewport_size({"width": width, "height": 980})
        await page.emulate_media(media="print", color_scheme="dark")
        assert await cut_off(frame) == []
        cells = await frame.locator("td, dd").all_inner_texts()
        pdf = await page.pdf(format=paper)
    if folder := os.environ.get("BUILDERHELP_SCREENSHOTS"):
        Path(folder, f"{paper}.pdf").write_bytes(pdf)
    printed = ""
    for leaf in pypdfium2.PdfDocument(pdf):
        within = leaf.get_textpage().get_text_bounded(left=40, right=leaf.get_width() - 40)
        printed += "".join(within.split())
    assert len(cells) > 800 and [cell for cell in cells if "".join(cell.split()) not in printed] == []


async def test_a_downloaded_page_is_saved_and_not_run(awkward):
    async with chromium_page() as page:
        await opened(page, awkward, "browser")
        async with page.expect_download() as download:
            await page.get_by_role("link", name="guide é.html").click()
        assert (await download.value).suggested_filename.endswith("guide é.html")
        assert await page.title() != "ran"


async def test_the_view_follows_its_host(awkward):
    background = "getComputedStyle(document.body).backgroundColor"
    async with chromium_page() as page:
        view = await mount_view(
            page, awkward.agent("homeowner", "ann"), {"theme": "dark"}, sections=["draws"]
        )
        await view.get_by_text("$1,234,567,890.50").first.wait_for()
        assert await view.locator("details[open]").count() == 1
        assert await view.evaluate(background) == "rgb(28, 35, 32)"
        height = await view.evaluate("Math.ceil(document.body.getBoundingClientRect().height)")
        await page.wait_for_function(f"() => frame.offsetHeight === {height}")
        changed = {
            "theme": "light",
            "styles": {"variables": {"--color-background-primary": "rgb(250, 240, 230)"}},
        }
        await page.evaluate("send", {"method": "ui/notifications/host-context-changed", "params": changed})
        await page.evaluate("send", {"id": "end", "method": "ui/resource-teardown", "params": {}})
        await page.wait_for_function("() => replies.some(({id, result}) => id === 'end' && result)")
        assert await view.evaluate(background) == "rgb(250, 240, 230)"


async def test_the_view_shows_a_refusal_and_an_outage_in_words(awkward):
    async with chromium_page() as page:
        view = await mount_view(page, awkward.agent("homeowner", "ann"), parcel_id="<i>2")
        assert 'No parcel "<i>2"' in await view.inner_text("main")
    async with chromium_page() as page:
        view = await mount_view(page, awkward.agent("homeowner", "ann"))
        await page.evaluate(
            "() => { window.real = callTool; window.callTool = () => ({error: {code: -32603}}) }"
        )
        await view.get_by_role("heading", name="Warranties").click()
        await view.get_by_text("could not be read just now").wait_for()
        await page.evaluate("() => { window.callTool = real }")
        await view.get_by_role("button", name="Try again").click()
        await view.get_by_text("Workmanship").wait_for()


async def test_where_the_host_lets_it_call_nothing_the_view_shows_the_result_itself(awkward):
    async with chromium_page() as page:
        view = await mount_view(page, awkward.agent("homeowner", "ann"), calls_tools=False)
        await view.get_by_text("Warranties (3)").click()
        assert f"Item: {MARKUP}" in await view.inner_text("main") and await cut_off(view) == []
