"""List the tools that a running server offers you."""

import textwrap
from typing import TYPE_CHECKING

import click

from builderhelp.cli.printing import note, print_json, print_table
from builderhelp.cli.remote import remote_options, run_as_user

if TYPE_CHECKING:
    from mcp.types import Tool


@click.command("tools")
@remote_options
def command(url: str, sign_in: bool, as_json: bool) -> None:
    """List the tools that a running server offers you.

    The token comes from BUILDERHELP_TOKEN; without one, you sign in through the browser.
    """
    listed = run_as_user(url, sign_in, lambda user: user.tools())
    if as_json:
        print_json([tool.model_dump(by_alias=True, mode="json", exclude_none=True) for tool in listed])
    elif listed:
        print_table(["Tool", "Arguments", "Effect", "Description"], [_row(tool) for tool in listed])
    else:
        note("The server offers this token no tools.")


def _row(tool: "Tool") -> list[str]:
    required = tool.input_schema.get("required", ())
    arguments = [
        name if name in required else f"[{name}]" for name in tool.input_schema.get("properties", {})
    ]
    summary = textwrap.shorten((tool.description or "").strip().partition("\n\n")[0], 80, placeholder="…")
    return [tool.name, " ".join(arguments), _effect(tool), summary]


def _effect(tool: "Tool") -> str:
    hints = tool.annotations
    if hints and hints.read_only_hint:
        return "reads"
    return "destroys" if hints and hints.destructive_hint else "writes"
