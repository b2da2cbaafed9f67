"""The ways in which a call ends without a result. The wire layer gives each its code."""

from typing import Any


class Refusal(Exception):
    pass


class BadRequest(Refusal):
    """It names something that the caller's catalog does not hold, or cannot be understood."""


class ScopeMissing(Refusal):
    """The role could do this, but the token cannot."""

    def __init__(self, scope: str) -> None:
        super().__init__(f"This needs the scope {scope}. Sign in again and grant it.")
        self.scope = scope


class CapabilityMissing(Refusal):
    def __init__(self, required: dict[str, Any]) -> None:
        super().__init__(f"This call needs a client of MCP 2026-07-28 that declares: {', '.join(required)}.")
        self.required = required


class InputRequired(Refusal):
    def __init__(self, requests: dict[str, Any], state: str) -> None:
        super().__init__("the client was asked for input")
        self.requests = requests
        self.state = state


class Failed(Refusal):
    """The server's fault, or a source's."""


class NotAdmitted(Exception):
    """A token that verifies but is worth nothing now. The message goes to its bearer."""
