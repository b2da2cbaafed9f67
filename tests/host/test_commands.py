"""`builderhelp tools` and `call`, against the official SDK's server and authorization server."""

import asyncio
import json
import os
import pty
import stat
import sys
import webbrowser

import httpx2
import pytest
from click.testing import CliRunner
from mcp import MCPError, types

from builderhelp.cli.main import main
from builderhelp.testing import CommandFailed
from tests.host.sdk_server import tool
from tests.host.sdk_sign_in import SignInServer

TEXT = {"type": "string"}


@pytest.fixture(autouse=True)
def machine(monkeypatch, tmp_path):
    """A token in the environment, an empty home, and a browser that follows redirects."""
    monkeypatch.setenv("BUILDERHELP_TOKEN", "alice")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    monkeypatch.setattr(webbrowser, "open", lambda url: httpx2.get(url, follow_redirects=True))


@pytest.fixture
async def guarded(monkeypatch):
    monkeypatch.delenv("BUILDERHELP_TOKEN")
    async with SignInServer().over_http() as server:
        yield server


async def run(command, server, *arguments):
    result = await asyncio.to_thread(
        CliRunner().invoke, main, [command, *arguments, "--url", server.url], catch_exceptions=False
    )
    if result.exit_code:
        assert (result.stdout, result.stderr.count("Error:")) == ("", 1)
        raise CommandFailed(result.stderr)
    return result.stdout


def answer_with(server, **result):
    async def answer(params):
        return types.CallToolResult(**{"content": [], **result})

    server.on_call = answer


def words(output):
    return [line.split() for line in output.splitlines() if line.strip()]


async def test_tools_prints_a_table_or_json(sdk):
    sdk.tools = [
        tool("write", title=TEXT, note=TEXT),
        tool("find", read_only=True, description="Finds.\n\nMore."),
    ]
    sdk.tools[0].input_schema["required"] = ["title"]
    assert words(await run("tools", sdk)) == [
        ["Tool", "Arguments", "Effect", "Description"],
        ["find", "reads", "Finds."],
        ["write", "title", "[note]", "writes"],
    ]
    listed = json.loads(await run("tools", sdk, "--json"))
    assert (listed[1]["name"], listed[1]["inputSchema"]) == ("write", sdk.tools[0].input_schema)


async def test_call_converts_by_the_schema_and_lists_once(sdk):
    sdk.tools = [tool("find", parcel_id=TEXT, limit={"type": "integer"})]
    output = await run("call", sdk, "find", "parcel_id=010006000", "limit=5", "--json")
    assert json.loads(output) == {"parcel_id": "010006000", "limit": 5}
    assert len(sdk.lists) == 1


async def test_call_prints_each_section_as_a_table_and_cuts_nothing(sdk):
    rows = [{"no": "P-1", "work": "x" * 300}, {"no": "P-2", "fee": 12.5}]
    answer_with(
        sdk, structured_content={"id": "a:1", "sections": {"permits": {"status": "ok", "rows": rows}}}
    )
    assert words(await run("call", sdk, "read")) == [
        ["id:", "a:1"],
        ["sections.permits"],
        ["status:", "ok"],
        ["sections.permits.rows"],
        ["no", "work", "fee"],
        ["P-1", "x" * 300],
        ["P-2", "12.5"],
    ]


async def test_a_servers_text_cannot_drive_the_terminal(sdk):
    nasty = "[red]a[/red]:smile:\x1b]0;title\x07\x9b2J"
    answer_with(sdk, structured_content={nasty: nasty, "rows": [{nasty: nasty}]})
    output = await run("call", sdk, "read")
    assert output.count("[red]a[/red]:smile:") == 4
    assert not {"\x1b", "\x07", "\x9b"} & set(output)


async def test_a_result_without_structure_prints_its_text(sdk):
    answer_with(sdk, content=[types.TextContent(text="Done.")])
    assert await run("call", sdk, "read") == "Done.\n"
    assert json.loads(await run("call", sdk, "read", "--json")) == {
        "content": [{"type": "text", "text": "Done."}]
    }


async def test_an_error_result_is_a_failure(sdk):
    answer_with(sdk, content=[types.TextContent(text="No such parcel.")], is_error=True)
    with pytest.raises(CommandFailed, match=r"^Error: No such parcel\.$"):
        await run("call", sdk, "read", "--json")


async def test_an_unknown_tool_gets_a_suggestion(sdk):
    async def disown(params):
        raise MCPError(types.INVALID_PARAMS, "Unknown tool")

    sdk.on_call = disown
    with pytest.raises(CommandFailed, match=r'no tool "reed"\. Did you mean "read"'):
        await run("call", sdk, "reed")


async def test_a_refused_token_says_what_to_do(sdk):
    sdk.refused_tokens.add("alice")
    with pytest.raises(CommandFailed, match=r"refused the token.*BUILDERHELP_TOKEN"):
        await run("tools", sdk)


async def test_an_unreachable_server_is_a_failure(sdk, dead_url):
    sdk.url = dead_url
    with pytest.raises(CommandFailed, match=f"Cannot reach {dead_url}"):
        await run("call", sdk, "read")


async def test_a_url_that_is_not_mcp_is_a_failure(sdk):
    sdk.url += "-not"
    with pytest.raises(CommandFailed, match=f"no MCP server at {sdk.url}"):
        await run("tools", sdk)


async def test_a_sign_in_is_kept_privately_and_used_again(guarded, tmp_path):
    assert "read" in await run("tools", guarded)
    await run("call", guarded, "read")
    assert len(guarded.sign_ins) == 1
    (saved,) = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert (stat.S_IMODE(saved.stat().st_mode), stat.S_IMODE(saved.parent.stat().st_mode)) == (0o600, 0o700)
    await run("tools", guarded, "--sign-in")
    assert len(guarded.sign_ins) == 2


async def test_a_refused_token_is_refreshed_before_the_user_is_asked(guarded):
    await run("tools", guarded)
    guarded.access_tokens.clear()
    await run("tools", guarded)
    assert len(guarded.sign_ins) == 1
    guarded.access_tokens.clear()
    guarded.refresh_tokens.clear()
    await run("tools", guarded)
    assert len(guarded.sign_ins) == 2


async def test_a_call_that_needs_more_scopes_signs_in_for_them(guarded):
    guarded.faults["tools/call"] = [
        (403, {"WWW-Authenticate": 'Bearer error="insufficient_scope", scope="write"'})
    ]
    await run("call", guarded, "read")
    assert guarded.sign_ins == [{"read"}, {"read", "write"}]
    assert (len(guarded.lists), len(guarded.calls)) == (2, 1)


async def test_a_declined_sign_in_is_a_failure(guarded):
    guarded.consents = False
    with pytest.raises(CommandFailed, match="Cannot sign in"):
        await run("tools", guarded)


async def test_a_question_is_put_to_the_user_at_a_terminal(sdk):
    async def confirm(params):
        if params.input_responses:
            return types.CallToolResult(content=[], structured_content=params.input_responses["q"].content)
        fields = {"sure": {"type": "boolean"}, "days": {"type": "integer"}, "why": TEXT}
        question = types.ElicitRequestFormParams(
            message="Delete it?", requested_schema={"type": "object", "properties": fields}
        )
        return types.InputRequiredResult(input_requests={"q": types.ElicitRequest(params=question)})

    sdk.on_call = confirm
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"y\nsoon\n30\n\n")
    program = "from builderhelp.cli.main import main; main()"
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-c", program, "call", "read", "--json", "--url", sdk.url),
        stdin=terminal,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.PIPE,
    )
    output, prompts = await asyncio.wait_for(process.communicate(), 60)
    os.close(keyboard)
    os.close(terminal)
    assert json.loads(output) == {"sure": True, "days": 30}
    assert b"Delete it?" in prompts
    assert b"days takes a whole number" in prompts
