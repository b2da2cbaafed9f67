"""Judges the pool that a gateway chose from a request's headers, now that its body has been read."""

from collections.abc import Mapping

import msgspec

from builderhelp.mcp.messages import HEADER_MISMATCH

POOL_HEADER = b"x-gateway-pool"


class _Error(msgspec.Struct):
    code: int


class _Refusal(msgspec.Struct):
    error: _Error


def routing_result(headers: Mapping[bytes, bytes], status: int, body: bytes) -> str:
    """For a request that has `POOL_HEADER`, and the answer that it got."""
    if status >= 500:
        return "failed"
    if status == 400 and msgspec.json.decode(body, type=_Refusal).error.code == HEADER_MISMATCH:
        return "wrong pool"  # the gateway was shown one request, and this server another
    pool, method = headers[POOL_HEADER], headers.get(b"mcp-method")
    if method is None:
        fits = pool == b"older"
    elif method == b"subscriptions/listen":
        fits = pool == b"listen"
    else:
        fits = pool not in (b"older", b"listen")
    return "right" if fits else "wrong pool"
