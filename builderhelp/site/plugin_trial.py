"""Imports a changed plugin in a process of its own, where a crash or a hang harms no one."""

import asyncio
import sys
from contextlib import suppress
from subprocess import DEVNULL, PIPE

import msgspec

from builderhelp.api.errors import SiteError
from builderhelp.site.plugin_code import Plugin, PluginCode, import_plugin


async def try_plugin(code: PluginCode, seconds: float) -> None:
    process = await asyncio.create_subprocess_exec(
        sys.executable,
        "-P",
        "-m",
        __name__,
        msgspec.json.encode(code),
        stdin=DEVNULL,
        stdout=DEVNULL,
        stderr=PIPE,
    )
    try:
        _, complaint = await asyncio.wait_for(process.communicate(), seconds)
    except TimeoutError:
        raise SiteError(
            f"It took over {seconds:g} s to import. Move slow work to builderhelp_lifespan."
        ) from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.wait()
    if process.returncode:
        lines = complaint.decode(errors="replace").strip().splitlines()
        raise SiteError(
            lines[-1] if lines else f"Importing it ended the process, with status {process.returncode}."
        )


def _rehearse(plugin: Plugin) -> None:
    """Calls the hooks that need no settings. This is for one that hangs: the real load reports the rest."""
    for name in ("settings", "tools", "resources", "prompts", "drivers", "tables"):
        with suppress(Exception):
            getattr(plugin.hooks, f"builderhelp_{name}")()


if __name__ == "__main__":
    try:
        _rehearse(import_plugin(msgspec.json.decode(sys.argv[1], type=PluginCode)))
    except SiteError as error:
        sys.exit(" ".join(str(error).splitlines()))
