"""What sign-in reads of a request, besides its cookie."""

import ipaddress
from typing import Any
from urllib.parse import parse_qsl

from litestar import HttpMethod, Request
from litestar.exceptions import PermissionDeniedException

from builderhelp.server.addresses import base_url
from builderhelp.server.worker import Worker

AnyRequest = Request[Any, Any, Any]

GET_AND_POST = (HttpMethod.GET, HttpMethod.POST)
MAX_BODY_BYTES = 1 << 16
FORM_TYPE = "application/x-www-form-urlencoded"


def issuer_of(request: AnyRequest, worker: Worker) -> str:
    issuer = base_url(worker.site.settings, request.headers.get("host", ""))
    if issuer is None:
        raise PermissionDeniedException(
            "This site answers only on loopback. To serve it by name, set public_url."
        )
    return issuer


def address_of(request: AnyRequest) -> str:
    """Whom a throttle counts. One IPv6 subscriber has a whole /64."""
    try:
        address = ipaddress.ip_address(request.client.host if request.client else "")
    except ValueError:
        return "unknown"
    if isinstance(address, ipaddress.IPv6Address):
        return str(address.ipv4_mapped or ipaddress.ip_network((address, 64), strict=False))
    return str(address)


def parameters_of(encoded: bytes) -> list[tuple[str, str]]:
    # PostgreSQL cannot so much as compare text that holds a NUL.
    return parse_qsl(encoded.decode(errors="replace").replace("%00", "%FF").replace("\0", "%FF"))
