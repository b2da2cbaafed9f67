"""What can go wrong between a host and a server."""

from mcp.client.oauth import Challenge


class HostError(Exception):
    """The message names the cause, and never holds a token."""


class Unreachable(HostError):
    """No answer came.

    `sent` is false only when the request surely never left. `retry_after` is the least wait in seconds
    before another try, or None when another try is not worth making.
    """

    def __init__(self, message: str, *, sent: bool = True, retry_after: float | None = 0) -> None:
        super().__init__(message)
        self.sent = sent
        self.retry_after = retry_after


class OutcomeUnknown(HostError):
    """A write without an idempotency key got no answer. It may have landed, so it was not repeated."""


class TokenRefused(HostError):
    """The server wants a token, another token, or more scopes."""

    def __init__(self, message: str, challenge: Challenge | None = None) -> None:
        super().__init__(message)
        self.challenge = challenge


class RequestRefused(HostError):
    """The server answered with a JSON-RPC error."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message)
        self.code = code


class ResourceNotFound(RequestRefused):
    """The server has no such resource, or none that this user may read."""
