"""The dashboard's addresses, as the application has them."""

from builderhelp.web.app import App

ROUTES = [
    route for route in App(None).routes if route.path.startswith("/admin") and not route.path_parameters
]
_OPENED = [route.path for route in ROUTES if "GET" in route.methods]
PAGES = [path for path in _OPENED if path.count("/") <= 2]
DOWNLOADS = [path for path in _OPENED if path not in PAGES]
ACTIONS = [route.path for route in ROUTES if "POST" in route.methods]
