"""Rendering a page, and the headers that every page carries."""

import functools
import hashlib
from pathlib import Path
from typing import TYPE_CHECKING, Any

from litestar import MediaType, Response, get

if TYPE_CHECKING:
    from jinja2 import Environment

STYLESHEET_PATH = "/assets/site.css"

_WEB = Path(__file__).parent.parent
_POLICY = (
    "default-src 'none'; style-src 'self'; img-src 'self' data:; base-uri 'none'; frame-ancestors 'none'"
)


def security_headers(*, leaves_site: bool = False) -> dict[str, str]:
    """Browsers hold each redirect after a form to `form-action`, so a form that ends at an agent has none."""
    return {
        "content-security-policy": _POLICY if leaves_site else f"{_POLICY}; form-action 'self'",
        "x-frame-options": "DENY",
        "x-content-type-options": "nosniff",
        "referrer-policy": "same-origin",
        "cache-control": "no-store",
    }


@functools.cache
def _stylesheet() -> bytes:
    return Path(__file__).with_name("site.css").read_bytes()


@functools.cache
def _templates() -> "Environment":
    from jinja2 import Environment, FileSystemLoader, StrictUndefined

    environment = Environment(
        loader=FileSystemLoader(_WEB),
        autoescape=True,
        auto_reload=False,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["stylesheet"] = f"{STYLESHEET_PATH}?{hashlib.sha256(_stylesheet()).hexdigest()[:8]}"
    return environment


def render(template: str, **values: Any) -> str:
    """`template` is a path under web/."""
    return _templates().get_template(template).render(values)


@get(STYLESHEET_PATH, media_type=MediaType.CSS)
async def stylesheet() -> Response[bytes]:
    headers = {"cache-control": "public, max-age=31536000, immutable", "x-content-type-options": "nosniff"}
    return Response(_stylesheet(), headers=headers)
