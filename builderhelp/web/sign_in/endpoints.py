"""The endpoints that programs call. They use no cookie, so a page of any origin may call them."""

from typing import Any

from litestar import HttpMethod, Response, Router, get, post, route
from litestar.di import NamedDependency

from builderhelp.oauth.clients import BadMetadata, register
from builderhelp.store.auth.throttles import Throttled
from builderhelp.web.sign_in.authority import Authority
from builderhelp.web.sign_in.requests import FORM_TYPE, AnyRequest, address_of, issuer_of, parameters_of

TOKEN_PATH = "/oauth/token"
REVOKE_PATH = "/oauth/revoke"
REGISTER_PATH = "/oauth/register"
KEYS_PATH = "/oauth/keys"
FOR_PROGRAMS = "for_programs"  # marks the routes whose errors are JSON

_OPEN = {
    "access-control-allow-origin": "*",
    "access-control-expose-headers": "WWW-Authenticate, Retry-After",
    "cache-control": "no-store",
}
_PREFLIGHT = {
    "access-control-allow-methods": "GET, POST",
    "access-control-allow-headers": "*, Authorization",
    "access-control-max-age": "600",
}


def open_to_any_origin(handlers: list[Any]) -> Router:
    paths = [path for handler in handlers for path in handler.paths]

    @route(paths, http_method=HttpMethod.OPTIONS, status_code=204, response_headers=_PREFLIGHT)
    async def preflight() -> None:
        return None

    return Router(
        "/", route_handlers=[preflight, *handlers], response_headers=_OPEN, opt={FOR_PROGRAMS: True}
    )


def _error(status: int, error: str, description: str) -> Response[Any]:
    return Response({"error": error, "error_description": description}, status_code=status)


def try_later(status: int, description: str, seconds: int) -> Response[Any]:
    refusal = _error(status, "temporarily_unavailable", description)
    refusal.headers.update({**_OPEN, "retry-after": str(seconds)})
    return refusal


@post([TOKEN_PATH, REVOKE_PATH])
async def token(request: AnyRequest, authority: NamedDependency[Authority]) -> Response[Any]:
    from builderhelp.oauth.server import Server

    if request.content_type[0].lower() != FORM_TYPE:
        return _error(400, "invalid_request", f"Send the parameters in the body, as {FORM_TYPE}.")
    parameters, authorization = parameters_of(await request.body()), request.headers.get("authorization", "")
    server = Server(authority.context(issuer_of(request, authority.worker)))
    if request.scope["path"] == TOKEN_PATH:
        try:
            answer = await server.token(parameters, authorization)
        except Throttled as throttled:
            return try_later(429, "Too many refreshes. Use each token until it expires.", throttled.seconds)
    else:
        answer = await server.revoke(parameters, authorization)
    if request.scope["path"] == REVOKE_PATH or answer.body.get("error") == "invalid_grant":
        await authority.worker.catch_up()  # what was just revoked is refused from the very next request
    headers = {name.lower(): value for name, value in answer.headers.items()}
    return Response(answer.body, status_code=answer.status, headers=headers)


@post(REGISTER_PATH)
async def registration(request: AnyRequest, authority: NamedDependency[Authority]) -> Response[Any]:
    context = authority.context(issuer_of(request, authority.worker))
    if not context.settings.dynamic_registration:
        return _error(
            403, "access_denied", "Registration is off here. Ask the administrator for a client id."
        )
    try:
        registered = await register(context.database, await request.body(), address_of(request), context.now)
    except BadMetadata as fault:
        return _error(400, fault.error, str(fault))
    except Throttled as throttled:
        return try_later(429, "Too many registrations. Try again later.", throttled.seconds)
    audit_buffer = authority.worker.site.services.audit_buffer
    audit_buffer.count(
        "deprecated", "dynamic client registration", audit_buffer.bounded(registered.client_name)
    )
    return Response(registered, status_code=201)


@get(KEYS_PATH)
async def keys(authority: NamedDependency[Authority]) -> dict[str, Any]:
    return {"keys": await authority.worker.tokens.public_keys()}


routes = [open_to_any_origin([token, registration, keys])]
