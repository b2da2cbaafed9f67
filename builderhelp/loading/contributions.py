"""Calls a plugin's hooks, once at load, and keeps what they give."""

from collections.abc import Callable, Iterator
from contextlib import AbstractAsyncContextManager, contextmanager
from typing import Any

import pluggy
from msgspec import Struct

from builderhelp.api import hooks
from builderhelp.api.drivers import Driver
from builderhelp.api.errors import SiteError, require_known
from builderhelp.api.offers import Lookup, Prompt, Resource, Tool
from builderhelp.api.tables import Tables
from builderhelp.loading.plugin_code import Plugin, PluginCode, describe_fault
from builderhelp.loading.settings import Settings
from builderhelp.loading.toml_file import BrokenPart, TomlFile

_HOOKS = [name for name in vars(hooks) if name.startswith("builderhelp_")]


class Contribution(Struct, frozen=True, kw_only=True):
    code: PluginCode
    settings: Any
    tools: list[Tool | Lookup]
    resources: list[Resource]
    prompts: list[Prompt]
    drivers: list[Driver]
    tables: Tables | None
    lifespan: Callable[[], AbstractAsyncContextManager[object] | None]
    observers: list[Callable[..., Any]]


@contextmanager
def blame_plugin(code: PluginCode, what: str = "") -> Iterator[None]:
    """Whatever goes wrong inside is that plugin's fault, and no one else's."""
    try:
        yield
    except BrokenPart:
        raise
    except (Exception, SystemExit) as error:
        raise BrokenPart(code.part, f"{what}{': ' if what else ''}{describe_fault(error, code)}") from None


def contribution_of(plugin: Plugin, settings: Settings, settings_file: TomlFile) -> Contribution:
    name = plugin.code.name
    # A manager for each plugin, since each hook call carries that plugin's own settings.
    manager = pluggy.PluginManager("builderhelp")
    manager.add_hookspecs(hooks)
    hook = manager.hook

    def gathered(results: list[Any], kinds: tuple[type, ...], made_by: str) -> list[Any]:
        if any(isinstance(result, kinds) for result in results):
            raise SiteError("A hook returned one item. Return a list.")
        items = [item for result in results for item in result]
        for item in items:
            if not isinstance(item, kinds):
                raise SiteError(
                    f"A hook returned {getattr(item, '__name__', item)!r}, which lacks {made_by}."
                )
        return items

    with blame_plugin(plugin.code):
        manager.register(plugin.hooks, name)
        for caller in manager.get_hookcallers(plugin.hooks) or ():
            require_known("hook", caller.name, _HOOKS)
        for unmarked in set(_HOOKS).intersection(dir(plugin.hooks)):
            if not getattr(hook, unmarked).get_hookimpls():
                raise SiteError(f"{unmarked} would never be called. Put @hookimpl above it.")

        own_settings, given = None, settings.plugins.get(name, {})
        if declared := hook.builderhelp_settings():
            own_settings = settings_file.convert(given, declared[0], "plugins", name)
        elif given:
            raise settings_file.error(f'The plugin "{name}" takes no settings.', "plugins", name)
        return Contribution(
            code=plugin.code,
            settings=own_settings,
            tools=gathered(hook.builderhelp_tools(settings=own_settings), (Tool, Lookup), "@tool or @lookup"),
            resources=gathered(hook.builderhelp_resources(settings=own_settings), (Resource,), "@resource"),
            prompts=gathered(hook.builderhelp_prompts(settings=own_settings), (Prompt,), "@prompt"),
            drivers=gathered(hook.builderhelp_drivers(settings=own_settings), (Driver,), "a Driver"),
            tables=next(iter(hook.builderhelp_tables()), None),
            lifespan=lambda: next(iter(hook.builderhelp_lifespan(settings=own_settings)), None),
            observers=[
                implementation.function for implementation in hook.builderhelp_observe.get_hookimpls()
            ],
        )
