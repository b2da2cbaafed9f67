"""All of sign-in's routes."""

from litestar import Router

from builderhelp.web.sign_in import account, consent, endpoints, entrance, pages
from builderhelp.web.sign_in.requests import MAX_BODY_BYTES

routes = [
    Router(
        "/",
        route_handlers=[
            pages.stylesheet,
            consent.authorize,
            *entrance.routes,
            *account.routes,
            *endpoints.routes,
        ],
        request_max_body_size=MAX_BODY_BYTES,
    )
]
