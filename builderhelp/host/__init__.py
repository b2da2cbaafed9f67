"""An agent host on the official MCP client: many users, tool lists cached only while they are true."""

from builderhelp.host.cache import Tools
from builderhelp.host.counts import CacheCounts, Cause
from builderhelp.host.errors import (
    HostError,
    OutcomeUnknown,
    RequestRefused,
    ResourceNotFound,
    TokenRefused,
    Unreachable,
)
from builderhelp.host.host import Host
from builderhelp.host.timing import Timing
from builderhelp.host.tokens import Credential, OAuthTokens, TokenSource, browser_sign_in
from builderhelp.host.transport import over_http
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
