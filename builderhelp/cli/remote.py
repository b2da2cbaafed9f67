"""What the commands that talk to a running server share: their options, and signing in."""

import asyncio
import logging
import os
import re
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from builderhelp.api.errors import SiteError
from builderhelp.cli.printing import json_option

if TYPE_CHECKING:
    from builderhelp.host import User
    from builderhelp.host.connection import Ask

T = TypeVar("T")

TOKEN_VARIABLE = "BUILDERHELP_TOKEN"
_CONTROL_CHARACTERS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def remote_options(command: Callable[..., T]) -> Callable[..., T]:
    for option in (
        json_option,
        click.option(
            "--sign-in", is_flag=True, help="Forget the saved sign-in for this URL, and sign in anew."
        ),
        click.option("--url", required=True, envvar="BUILDERHELP_URL", show_envvar=True, help="The MCP URL."),
    ):
        command = option(command)
    return command


def run_as_user(
    url: str, sign_in: bool, action: "Callable[[User], Awaitable[T]]", ask: "Ask | None" = None
) -> T:
    """Run the action with the token in the environment, or else with a sign-in through the browser."""
    # The SDK takes a second to import, which `--help` should not wait for.
    from builderhelp.host import Host, HostError, TokenRefused, browser_sign_in
    from builderhelp.host.transport import check_url, sign_in_errors

    token = os.environ.get(TOKEN_VARIABLE, "").strip()
    if token and sign_in:
        raise SiteError(f"--sign-in has no effect while {TOKEN_VARIABLE} is set. Unset it first.")

    async def run() -> T:
        check_url(url)
        async with Host(ask=ask) as host:
            if token:
                return await action(host.user(url, "local", token))
            saved = browser_sign_in(url, Path(click.get_app_dir("builderhelp")) / "tokens")
            if sign_in:
                with sign_in_errors(url):
                    await saved.auth.delete_tokens()
            return await action(host.user(url, "local", saved))

    # The SDK logs each failure that it also raises, and the user is to get one message.
    logging.getLogger("mcp").addHandler(logging.NullHandler())
    try:
        return asyncio.run(run())
    except TokenRefused as error:
        advice = f"Put another in {TOKEN_VARIABLE}, or unset it to sign in." if token else "Try --sign-in."
        raise SiteError(printable(f"{error} {advice}")) from error
    except HostError as error:
        raise SiteError(printable(str(error))) from error


def printable(text: str) -> str:
    """A server's text, without the characters that would give orders to a terminal."""
    return _CONTROL_CHARACTERS.sub(" ", text)
