"""What a plugin can ask of the client in mid-call."""

from typing import Any, Generic, TypeVar

from msgspec import Struct

T = TypeVar("T")


class Form(Struct, Generic[T], frozen=True):
    """Asks the person to fill in a flat struct. The answer is that struct, or None if they decline."""

    message: str
    fields: type[T]


class Visit(Struct, frozen=True):
    """Asks the person to open a page. The answer is whether they agreed to."""

    message: str
    url: str


class Sample(Struct, frozen=True):
    """Asks the client's model, a feature that MCP has deprecated. The answer is its text."""

    prompt: str
    max_tokens: int = 500


class Roots(Struct, frozen=True):
    """Asks for the client's roots, a feature that MCP has deprecated. The answer is their URIs."""


Question = Form[Any] | Visit | Sample | Roots
