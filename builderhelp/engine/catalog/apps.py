"""MCP Apps: a tool's view, as the `ui://` resource that a host reads."""

from builderhelp.api import Contents, Resource, SiteError, Tool, resource

EXTENSION = "io.modelcontextprotocol/ui"
MIME_TYPE = "text/html;profile=mcp-app"
_PREFIX = "ui://builderhelp/tools/"


def view_uri(tool: str) -> str:
    return f"{_PREFIX}{tool}.html"


def is_view(uri: str) -> bool:
    return uri.startswith(_PREFIX)


def view_resource(tool: Tool) -> Resource:
    """It declares no domains, so a host gives it no network."""
    if not (isinstance(tool.view, str) and "<" in tool.view):
        raise SiteError(
            'view is the text of an HTML page, such as Path(__file__).with_name("x.html").read_text().'
        )
    uri = view_uri(tool.name)
    page = Contents(uri, MIME_TYPE, text=tool.view, meta={"ui": {"prefersBorder": True}})

    @resource(uri, name=f"{tool.name}_view", scope=tool.scope, fresh_for="5m", unconfined=True)
    async def view() -> Contents:
        return page

    return view
