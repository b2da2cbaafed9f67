"""OAuth discovery: where a client learns how to get a token."""

from typing import Any

from litestar import Request, get
from litestar.di import NamedDependency
from litestar.exceptions import PermissionDeniedException

from builderhelp.web.addresses import MCP_PATH, RESOURCE_METADATA_PATH, STRICT_PATH, base_url
from builderhelp.web.refusing import advertised_scopes
from builderhelp.web.worker import Worker


@get([RESOURCE_METADATA_PATH + path for path in ("", MCP_PATH, STRICT_PATH)])
async def resource_metadata(
    request: Request[Any, Any, Any], worker: NamedDependency[Worker]
) -> dict[str, Any]:
    resource = STRICT_PATH if request.url.path.rstrip("/").endswith(STRICT_PATH) else MCP_PATH
    base = base_url(worker.site.settings, request.headers.get("host", ""))
    if base is None:
        raise PermissionDeniedException("This site answers only on loopback.")
    return {
        "resource": base + resource,
        "resource_name": worker.site.settings.name,
        "authorization_servers": [base],
        "scopes_supported": advertised_scopes(worker.site.snapshot),
        "bearer_methods_supported": ["header"],
    }


routes = [resource_metadata]
