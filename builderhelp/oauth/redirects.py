"""Redirect URIs: which may be registered, and which match."""

import re
from urllib.parse import urlsplit

from builderhelp.oauth.settings import is_loopback_host, is_secure

MAX_LENGTH = 1000
RULE = "Use https, http on a loopback address, or the app's own scheme, with no fragment."

# What a browser runs or opens by itself, in place of handing it to an installed app.
_BROWSER_SCHEMES = frozenset(
    {"javascript", "vbscript", "data", "blob", "file", "filesystem", "about", "view-source", "jar", "intent"}
    | {"ftp", "ws", "wss", "mailto", "tel", "sms", "urn", "chrome"}
)
# Without the backslash, on which browsers and parsers disagree, and without "#" and "*".
_URI = re.compile(r"[a-z][a-z0-9+.-]*:[A-Za-z0-9._~:/?@!$&'()+,;=%\[\]-]+")


def is_allowed(uri: str) -> bool:
    if len(uri) > MAX_LENGTH or not _URI.fullmatch(uri):
        return False
    try:
        scheme = urlsplit(uri).scheme
    except ValueError:
        return False
    return is_secure(uri) if scheme in ("http", "https") else scheme not in _BROWSER_SCHEMES


def is_loopback(uri: str) -> bool:
    parts = urlsplit(uri)
    return parts.scheme == "http" and is_loopback_host(parts.hostname)


def matches(registered: str, asked: str) -> bool:
    """Exactly, but for a loopback port: an app on the person's computer takes whichever is free."""
    return is_allowed(asked) and _without_loopback_port(registered) == _without_loopback_port(asked)


def _without_loopback_port(uri: str) -> str:
    return re.sub(r"^(http://[^/?]+?):\d+(?=[/?]|$)", r"\1", uri) if is_loopback(uri) else uri


def destination(uri: str) -> str:
    """What to show a person. Any app can claim a private scheme, so the host in one proves nothing."""
    parts = urlsplit(uri)
    return str(parts.hostname) if parts.scheme in ("http", "https") else f"{parts.scheme}://"
