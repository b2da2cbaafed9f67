"""The HTTP answers that come before any method runs, and the headers that tell a client what to do next."""

from collections.abc import Iterable, Mapping, Sequence

from builderhelp.engine.admission import Admission
from builderhelp.engine.snapshot import Snapshot
from builderhelp.mcp import messages
from builderhelp.mcp.exchange import Reply
from builderhelp.web.addresses import RESOURCE_METADATA_PATH, base_url
from builderhelp.web.worker import Worker

HeaderList = list[tuple[bytes, bytes]]
Headers = Mapping[bytes, bytes]

_ALLOW = (b"allow", b"POST, OPTIONS")
_RETRY_SOON = (b"retry-after", b"1")


class HttpRefusal(Exception):
    def __init__(
        self,
        status: int,
        message: str,
        headers: Sequence[tuple[bytes, bytes]] = (),
        code: int = messages.INVALID_REQUEST,
    ) -> None:
        self.status = status
        self.body = messages.error(None, code, message) if message else b""
        self.headers = headers


def advertised_scopes(snapshot: Snapshot) -> list[str]:
    """What a client asks for at first: the read scopes that the policies describe."""
    return sorted(scope for scope, meaning in snapshot.scopes.items() if meaning and scope.endswith(":read"))


def _challenge(
    worker: Worker, path: str, headers: Headers, scopes: Iterable[str], **details: str
) -> HeaderList:
    base = base_url(worker.site.settings, headers.get(b"host", b"").decode("latin-1"))
    parts = {
        **details,
        "resource_metadata": f"{base}{RESOURCE_METADATA_PATH}{path}",
        "scope": " ".join(scopes),
    }
    return [
        (
            b"www-authenticate",
            b"Bearer " + ", ".join(f'{key}="{text}"' for key, text in parts.items()).encode(),
        )
    ]


def unauthorized(worker: Worker, path: str, headers: Headers, reason: str | None) -> HttpRefusal:
    details = {} if reason is None else {"error": "invalid_token", "error_description": reason}
    challenge = _challenge(worker, path, headers, advertised_scopes(worker.site.snapshot), **details)
    return HttpRefusal(401, reason or "This server needs a bearer token. Sign in first.", challenge)


def headers_for(
    reply: Reply, worker: Worker, path: str, headers: Headers, admission: Admission
) -> HeaderList:
    if reply.missing_scope is not None:
        # The scopes held are named too, so that stepping up loses none of them.
        scopes = sorted(admission.caller.scopes | {reply.missing_scope})
        return _challenge(worker, path, headers, scopes, error="insufficient_scope")
    return {405: [_ALLOW], 429: [_RETRY_SOON], 503: [_RETRY_SOON]}.get(reply.status, [])


def cors_headers(origin: bytes) -> HeaderList:
    return [
        (b"access-control-allow-origin", origin),
        (b"access-control-expose-headers", b"WWW-Authenticate, Retry-After, Deprecation, Sunset"),
        (b"vary", b"Origin"),
    ]


def preflight(headers: Headers) -> HttpRefusal:
    asked = headers.get(b"access-control-request-headers", b"authorization, content-type")
    allowed = [
        (b"access-control-allow-methods", b"POST, GET, DELETE"),
        (b"access-control-allow-headers", asked),
    ]
    return HttpRefusal(200, "", [*allowed, (b"access-control-max-age", b"600"), _ALLOW])


def wrong_method() -> HttpRefusal:
    return HttpRefusal(405, "Send MCP messages by POST. There are no sessions to open or end.", [_ALLOW])


def foreign_host() -> HttpRefusal:
    return HttpRefusal(403, "This site answers only on loopback. To serve it by name, set public_url.")


def foreign_origin() -> HttpRefusal:
    return HttpRefusal(403, "This Origin is not allowed. The site's allowed_origins setting can add it.")


def too_large(limit: int) -> HttpRefusal:
    return HttpRefusal(413, f"A message may be at most {limit} bytes.", [(b"connection", b"close")])


def too_fast(rate: float, wait: int) -> HttpRefusal:
    return HttpRefusal(
        429, f"Over {rate:g} requests a second. Wait {wait} s.", [(b"retry-after", b"%d" % wait)]
    )


def store_down() -> HttpRefusal:
    return HttpRefusal(
        503, "The records cannot be read just now. Try again.", [_RETRY_SOON], messages.INTERNAL_ERROR
    )
