import shutil
from contextlib import asynccontextmanager

import pytest
from playwright.async_api import async_playwright

from tests.oauth.flows import PASSWORD


@asynccontextmanager
async def chromium_page():
    """As narrow as a phone."""
    program = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
    if program is None:
        pytest.skip("Chromium is not on PATH")
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=program)
        page = await browser.new_page(viewport={"width": 360, "height": 740})
        page.set_default_timeout(20_000)
        yield page
        await browser.close()


async def accept_invitation(page, link):
    """By keyboard alone."""
    await page.goto(link)
    await page.locator("[name=password]:focus").wait_for()
    await page.keyboard.type(PASSWORD)
    await page.keyboard.press("Tab")
    await page.keyboard.type(PASSWORD)
    await page.keyboard.press("Enter")
    await page.get_by_text("Your password is set.").wait_for()
