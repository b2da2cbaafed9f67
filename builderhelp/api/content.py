"""What a tool, resource or prompt can return besides records."""

from typing import Literal

from msgspec import Struct


class _Block(Struct, tag_field="type", rename="camel", omit_defaults=True, frozen=True):
    pass


class Text(_Block, tag="text", frozen=True):
    text: str


class Image(_Block, tag="image", frozen=True):
    data: bytes
    mime_type: str


class Audio(_Block, tag="audio", frozen=True):
    data: bytes
    mime_type: str


class Link(_Block, tag="resource_link", frozen=True):
    uri: str
    name: str
    mime_type: str | None = None
    description: str | None = None
    size: int | None = None


class Contents(Struct, rename="camel", omit_defaults=True, frozen=True):
    """A resource's body: `text` or `blob`."""

    uri: str
    mime_type: str | None = None
    text: str | None = None
    blob: bytes | None = None


class Embedded(_Block, tag="resource", frozen=True):
    resource: Contents


Content = Text | Image | Audio | Link | Embedded


class Message(Struct, frozen=True):
    """One turn of a prompt."""

    content: Content
    role: Literal["user", "assistant"] = "user"
