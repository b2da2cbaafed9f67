"""Lines to paste into common MCP clients."""

import json
import sys
from pathlib import Path
from shlex import quote


def lines_to_paste(url: str) -> dict[str, str]:
    """By client. Each reads the token from BUILDERHELP_TOKEN, but for VS Code, which asks for it."""
    header = '--header "Authorization: Bearer $BUILDERHELP_TOKEN"'
    cursor = {"url": url, "headers": {"Authorization": "Bearer ${env:BUILDERHELP_TOKEN}"}}
    code = {"type": "http", "url": url, "headers": {"Authorization": "Bearer ${input:token}"}}
    asked = {"type": "promptString", "id": "token", "description": "BuilderHelp token", "password": True}
    return {
        "This command line": f"{command_path()} call find_parcels --url {url}",
        "Claude Code": f"claude mcp add --transport http builderhelp {url} {header}",
        "Codex": f"codex mcp add builderhelp --url {url} --bearer-token-env-var BUILDERHELP_TOKEN",
        "MCP Inspector": (
            f"npx @modelcontextprotocol/inspector --cli {url} --transport http --method tools/list {header}"
        ),
        "Cursor, in .cursor/mcp.json": json.dumps({"mcpServers": {"builderhelp": cursor}}),
        "VS Code, in .vscode/mcp.json": json.dumps({"inputs": [asked], "servers": {"builderhelp": code}}),
    }


def command_path() -> str:
    """`make demo` installs the command where the shell does not look."""
    beside_python = Path(sys.executable).with_name("builderhelp")
    return quote(str(beside_python)) if beside_python.exists() else "builderhelp"
