"""The way into the demo's dashboard."""

from builderhelp.cli.demo.history import invent_history
from builderhelp.loading.open_site import open_site
from builderhelp.loading.site import Site
from builderhelp.oauth.people import sign_in_link
from builderhelp.store.sign_in.users import User, add_users
from builderhelp.web.admin.routes import ADMIN_PATH, ADMIN_ROLE

DEMO_ADMIN = "demo-admin"
_LINK_SECONDS = 24 * 3600


async def prepare_dashboard(site: Site) -> str:
    """Gives the site a past and an admin, and returns the path of their one-time link."""
    async with open_site(site) as loaded:
        now = loaded.services.clock()
        await invent_history(loaded)
        await add_users(loaded.store.records, [User(DEMO_ADMIN, ADMIN_ROLE, now)])
        return f"{await sign_in_link(loaded.store.records, DEMO_ADMIN, now, _LINK_SECONDS)}?next={ADMIN_PATH}"
