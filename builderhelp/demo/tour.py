"""What a homeowner's agent and the office's see of the demo site, asked through the official MCP client."""

import json
import sys
import textwrap
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from pathlib import Path
from shlex import quote
from typing import Any

import click
import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp.types import TextContent

from builderhelp.api import SiteError
from builderhelp.demo.homes import CUSTOMERS, LIVED_IN, NEXT_DOOR

_WIDTH = 100


def heading(text: str) -> None:
    click.secho(f"\n{text}", bold=True)


def say(text: str, indent: int = 2) -> None:
    click.echo(textwrap.fill(text, _WIDTH, initial_indent=" " * indent, subsequent_indent=" " * (indent + 2)))


@asynccontextmanager
async def connected(url: str, token: str) -> AsyncIterator[Client]:
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=30, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def _ask(client: Client, tool: str, **arguments: Any) -> Any:
    """The records, or the text of a refusal."""
    click.secho(f"  > {tool} {json.dumps(arguments)}", fg="cyan")
    result = await client.call_tool(tool, arguments)
    if result.is_error:
        return " ".join(block.text for block in result.content if isinstance(block, TextContent))
    return result.structured_content


async def _tools(client: Client) -> list[str]:
    return [tool.name for tool in (await client.list_tools()).tools]


def _line(row: Mapping[str, Any], *fields: str) -> str:
    return ", ".join(f"{name}: {row[name]}" for name in fields or row if name in row)


def _glimpse(section: Mapping[str, Any]) -> str:
    rows = section["rows"]
    if not rows:
        return str(section["status"])
    count = f"{len(rows)} rows" if len(rows) > 1 else "1 row "
    first = " | ".join(str(value) for name, value in rows[0].items() if name not in ("customer", "uri"))
    return f"{count:>7}  {textwrap.shorten(first, 72, placeholder=' ...')}"


async def show(url: str, homeowner_token: str, office_token: str) -> None:
    name = CUSTOMERS[str(LIVED_IN.customer)]
    async with connected(url, homeowner_token) as homeowner, connected(url, office_token) as office:
        heading("1. One URL, and a different catalog for each caller")
        hers, theirs = await _tools(homeowner), await _tools(office)
        say(f"Both have: {', '.join(tool for tool in hers if tool in theirs)}")
        for who, own, other in ((f"{name}, a homeowner,", hers, theirs), ("The office", theirs, hers)):
            only = ", ".join(tool for tool in own if tool not in other) or "none"
            say(f"{who} has {len(own)} tools. Theirs alone: {only}")

        heading(f"2. {name}'s agent asks for her owner packet")
        (home,) = (await _ask(homeowner, "find_parcels"))["parcels"]
        say(f"{home['parcel_id']}  {_line(home['fields'])}", 4)
        packet = await _ask(homeowner, "get_owner_packet", parcel_id=home["parcel_id"])
        for section, part in packet["sections"].items():
            click.echo(f"    {section:<14} {_glimpse(part)}")
        heater = next(
            row for row in packet["sections"]["warranties"]["rows"] if row["item"] == "Water heater"
        )
        say(f"Her water heater's warranty: {_line(heater, 'in_force', 'end_date', 'provider')}")
        sums = packet["sections"]["change_orders"]["sums"]
        say(f"Her change orders in all: {sums['price']:,.2f}. What they cost the builder is not sent.")
        asked = {"parcel_id": home["parcel_id"], "query": "How often do I change the furnace filter?"}
        best = (await _ask(homeowner, "search_documents", **asked))["passages"][0]
        text = textwrap.shorten(best["text"], 90, placeholder=" ...")
        say(f"{best['name']}, page {best['page']}: {text}", 4)

        heading("3. It asks about the neighbour, and is refused as if the parcel did not exist")
        refusal = await _ask(homeowner, "get_owner_packet", parcel_id=NEXT_DOOR.parcel_id)
        if not isinstance(refusal, str):
            raise SiteError("The homeowner was shown the neighbour's packet. Please report this fault.")
        say(refusal, 4)

        heading("4. The office's agent reaches every home, and finds one by address or by name")
        for query in (NEXT_DOOR.address, "2028 baracks road", "the Okafor job"):
            for match in (await _ask(office, "find_parcels", query=query))["parcels"]:
                names = ", ".join(match["customer_names"].values())
                say(f"{match['parcel_id']}  {match['fields']['address']}  {names}", 4)

        heading("5. It asks one question across all homes: which warranties end in the next 60 days?")
        ending = await _ask(
            office,
            "query_records",
            section="warranties",
            where="end_date between today and today + 60",
            select=["end_date", "item", "job.address"],
            order_by=["end_date"],
        )
        for _, *cells in ending["rows"]:
            say("  ".join(cells), 4)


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
