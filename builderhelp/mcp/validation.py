"""The checks on `_meta` and on the headers that mirror the body, which gateways route on."""

import base64
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal, InvalidOperation
from typing import Any

import msgspec

from builderhelp.engine.catalog.entries import HeaderPaths
from builderhelp.mcp.messages import (
    HEADER_MISMATCH,
    INVALID_PARAMS,
    UNSUPPORTED_VERSION,
    VERSION,
    ProtocolError,
    Request,
)

Headers = Mapping[bytes, bytes]

_VERSION = VERSION.encode()
_NAMED_METHODS = frozenset({"tools/call", "prompts/get", "resources/read"})


def unsupported_version(requested: str, supported: Sequence[str]) -> ProtocolError:
    return ProtocolError(
        400,
        UNSUPPORTED_VERSION,
        f"MCP {requested[:50]} is not served here. Use a client that speaks {supported[0]}.",
        {"supported": supported, "requested": requested[:50]},
    )


def check_request(request: Request, headers: Headers | None, supported: Callable[[], Sequence[str]]) -> None:
    meta = request.params.meta
    header = None if headers is None else headers.get(b"mcp-protocol-version")
    if meta is None or meta.version is None or meta.capabilities is None:
        if header is not None and header != _VERSION:
            raise unsupported_version(header.decode("latin-1"), supported())
        if header is None and request.method == "initialize":
            raise unsupported_version(request.params.protocol_version or "", supported())
        raise ProtocolError(
            400,
            INVALID_PARAMS,
            f'params._meta must hold "io.modelcontextprotocol/protocolVersion": "{VERSION}" '
            'and "io.modelcontextprotocol/clientCapabilities".',
        )
    if headers is not None and header != meta.version.encode():
        raise _mismatch("MCP-Protocol-Version", header, "the version in _meta")
    if meta.version != VERSION:
        raise unsupported_version(meta.version, supported())
    if headers is not None:
        check_routing_headers(request, headers, required=True)


def check_routing_headers(request: Request, headers: Headers, *, required: bool) -> None:
    method = headers.get(b"mcp-method")
    if method != request.method.encode() and (required or method is not None):
        raise _mismatch("Mcp-Method", method, "the method")
    if request.method in _NAMED_METHODS:
        name = request.params.uri if request.method == "resources/read" else request.params.name
        header = headers.get(b"mcp-name")
        if name is not None and (required if header is None else _text(header, "Mcp-Name") != name):
            raise _mismatch("Mcp-Name", header, "the name or URI in params")


def check_param_headers(paths: HeaderPaths, raw_arguments: msgspec.Raw, headers: Headers) -> None:
    try:
        arguments = msgspec.json.decode(raw_arguments)
    except (ValueError, RecursionError):
        arguments = None
    for name, path in paths:
        value = arguments
        for key in path:
            value = value.get(key) if isinstance(value, dict) else None
        label, header = f"Mcp-Param-{name}", headers.get(f"mcp-param-{name}".encode())
        if not (value is None if header is None else _mirrors(_text(header, label), value)):
            raise _mismatch(label, header, f"the argument {'.'.join(path)}")


def _mirrors(text: str, value: Any) -> bool:
    if isinstance(value, bool):
        return text == str(value).lower()
    if isinstance(value, int | float):
        try:
            return Decimal(text) == Decimal(str(value))
        except InvalidOperation:
            return False
    return bool(text == value)


def _text(header: bytes, name: str) -> str:
    try:
        if header.startswith(b"=?base64?") and header.endswith(b"?="):
            return base64.b64decode(header[9:-2], validate=True).decode()
        return header.decode("ascii")
    except ValueError:
        raise ProtocolError(
            400, HEADER_MISMATCH, f"{name} must be ASCII, or UTF-8 wrapped as =?base64?...?=."
        ) from None


def _mismatch(name: str, header: bytes | None, what: str) -> ProtocolError:
    fault = "is missing" if header is None else "disagrees with the body"
    return ProtocolError(400, HEADER_MISMATCH, f"The header {name} {fault}. It must repeat {what}.")
