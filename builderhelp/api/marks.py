"""Marks for `Annotated[...]` on a plugin's fields and parameters."""

from msgspec import Meta

LABEL_KEY = "x-label"
HEADER_KEY = "x-mcp-header"
OPEN = "open"  # the label that hides nothing: it says that a number is not a cost


def label(name: str) -> Meta:
    """Shows a struct's field only to roles that read this label."""
    return Meta(extra_json_schema={LABEL_KEY: name})


def describe(text: str) -> Meta:
    """Tells the model what a field or an argument means."""
    return Meta(description=text)


def header(name: str) -> Meta:
    """Has clients repeat an argument in `Mcp-Param-NAME`, for a gateway. Not for personal data."""
    return Meta(extra_json_schema={HEADER_KEY: name})
