"""OAuth discovery: where a client learns how to get a token."""

from typing import Any

from litestar import get
from litestar.di import NamedDependency

from builderhelp.oauth.clients import AUTH_METHODS
from builderhelp.server.addresses import MCP_PATH, RESOURCE_METADATA_PATH, STRICT_PATH
from builderhelp.server.http_errors import advertised_scopes
from builderhelp.web.sign_in import endpoints
from builderhelp.web.sign_in.authority import Authority
from builderhelp.web.sign_in.consent import AUTHORIZE_PATH
from builderhelp.web.sign_in.requests import AnyRequest, issuer_of


@get([RESOURCE_METADATA_PATH + path for path in ("", MCP_PATH, STRICT_PATH)])
async def resource_metadata(request: AnyRequest, authority: NamedDependency[Authority]) -> dict[str, Any]:
    site, issuer = authority.worker.site, issuer_of(request, authority.worker)
    providers = authority.settings.providers.values()
    return {
        "resource": issuer + (STRICT_PATH if request.scope["path"].endswith(STRICT_PATH) else MCP_PATH),
        "resource_name": site.settings.name,
        # Most clients use the first alone.
        "authorization_servers": [
            *(provider.issuer for provider in providers if provider.listed_first),
            issuer,
            *(provider.issuer for provider in providers if not provider.listed_first),
        ],
        "scopes_supported": advertised_scopes(site.snapshot),
        "bearer_methods_supported": ["header"],
    }


@get("/.well-known/oauth-authorization-server")
async def server_metadata(request: AnyRequest, authority: NamedDependency[Authority]) -> dict[str, Any]:
    issuer, settings = issuer_of(request, authority.worker), authority.settings
    return {
        "issuer": issuer,
        "authorization_endpoint": issuer + AUTHORIZE_PATH,
        "token_endpoint": issuer + endpoints.TOKEN_PATH,
        "revocation_endpoint": issuer + endpoints.REVOKE_PATH,
        "jwks_uri": issuer + endpoints.KEYS_PATH,
        **(
            {"registration_endpoint": issuer + endpoints.REGISTER_PATH}
            if settings.dynamic_registration
            else {}
        ),
        "client_id_metadata_document_supported": settings.metadata_documents,
        "scopes_supported": advertised_scopes(authority.worker.site.snapshot),
        "response_types_supported": ["code"],
        "response_modes_supported": ["query"],
        "grant_types_supported": ["authorization_code", "refresh_token", "client_credentials"],
        "code_challenge_methods_supported": ["S256"],
        "token_endpoint_auth_methods_supported": AUTH_METHODS,
        "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
        "authorization_response_iss_parameter_supported": True,
    }


routes = [endpoints.open_to_any_origin([resource_metadata, server_metadata])]
