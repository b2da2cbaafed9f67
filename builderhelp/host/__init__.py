"""An agent host on the official MCP client: many users, tool lists cached only while they are true."""

from builderhelp.host.cache import CacheCounts, Cause, Tools
from builderhelp.host.errors import (
    HostError,
    OutcomeUnknown,
    RequestRefused,
    ResourceNotFound,
    TokenRefused,
    Unreachable,
)
from builderhelp.host.host import Host
from builderhelp.host.tokens import Credential, OAuthTokens, TokenSource, browser_sign_in
from builderhelp.host.transport import Timing, over_http
from builderhelp.host.user import User

__all__ = [
    "CacheCounts",
    "Cause",
    "Credential",
    "Host",
    "HostError",
    "OAuthTokens",
    "OutcomeUnknown",
    "RequestRefused",
    "ResourceNotFound",
    "Timing",
    "TokenRefused",
    "TokenSource",
    "Tools",
    "Unreachable",
    "User",
    "browser_sign_in",
    "over_http",
]
