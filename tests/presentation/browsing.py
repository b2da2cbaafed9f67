"""The three places in Chromium. With BUILDERHELP_SCREENSHOTS set to a folder, pictures of them go there."""

import os
from pathlib import Path

from tests.presentation.awkward import HOME

_OUT_OF_BOUNDS = """() => {
  const cut = [], texts = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  for (let node; (node = texts.nextNode()); ) {
    const parent = node.parentElement, range = document.createRange();
    if (!node.data.trim() || !parent.checkVisibility()) continue;
    range.selectNode(node);
    const text = range.getBoundingClientRect();
    for (let box = parent; box; box = box.parentElement) {
      const edge = box.getBoundingClientRect();
      if (edge.width && (text.right > edge.right + 1 || text.left < edge.left - 1)) cut.push(node.data);
    }
  }
  const { scrollWidth, clientWidth } = document.documentElement;
  return [...new Set(cut), ...(scrollWidth > clientWidth ? ["the page scrolls sideways"] : [])];
}"""


async def cut_off(frame):
    """Each text that reaches past the side of any box that holds it."""
    return await frame.evaluate(_OUT_OF_BOUNDS)


async def keep_picture(page, name):
    if folder := os.environ.get("BUILDERHELP_SCREENSHOTS"):
        await page.screenshot(path=Path(folder) / f"{name}.png")


async def set_scheme(frame, scheme):
    """A frame in another process learns of it a moment after its page."""
    await frame.page.emulate_media(color_scheme=scheme)
    await frame.wait_for_function(f"() => matchMedia('(prefers-color-scheme: {scheme})').matches")
    await frame.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")


async def sign_in(page, person):
    cookies = person.http.cookies.items()
    await page.context.add_cookies(
        [{"name": name, "value": value, "url": person.site.url} for name, value in cookies]
    )


async def mount_view(page, agent, context=None, *, calls_tools=True, **arguments):
    """The view's frame, once the host has sent it the result of a call with these arguments."""
    arguments = {"parcel_id": HOME, **arguments}
    uri = agent.tools()["get_owner_packet"]["_meta"]["ui"]["resourceUri"]
    await page.expose_function("callTool", lambda params: agent.post("tools/call", None, **params).json())
    await page.goto(Path(__file__).with_name("host.html").as_uri())
    mounted = {
        "html": agent.request("resources/read", uri=uri)["contents"][0]["text"],
        "input": arguments,
        "result": agent.request("tools/call", name="get_owner_packet", arguments=arguments),
        "hostContext": context or {},
        "hostCapabilities": {"serverTools": {}} if calls_tools else {},
    }
    await page.evaluate("mount", mounted)
    await (
        page.frame_locator("iframe")
        .locator("main")
        .get_by_text("Opening the home")
        .wait_for(state="detached")
    )
    await page.frame_locator("iframe").locator("main > :not(style)").wait_for()
    return page.frames[1]


async def unfold(frame):
    await frame.evaluate("document.querySelectorAll('details').forEach((one) => (one.open = true))")
    await frame.locator("body:not(:has(details:not(:has(.source))))").wait_for()
