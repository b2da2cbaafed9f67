"""The hooks that a plugin can implement. None of them has a say in who sees what."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import Any

import pluggy
from msgspec import Struct

from builderhelp.api.drivers import Driver
from builderhelp.api.offers import Lookup, Prompt, Resource, Tool
from builderhelp.api.tables import Tables

API_VERSION = 1

hookspec = pluggy.HookspecMarker("builderhelp")
hookimpl = pluggy.HookimplMarker("builderhelp")


class CallRecord(Struct, array_like=True, gc=False):
    """One line of the audit trail. It never holds a token, an argument or a row."""

    at: float
    subject: str
    client_id: str
    role: str
    method: str
    name: str
    parcels: Sequence[str]
    customers: Sequence[str]
    decision: str
    reason: str
    sections: Sequence[str] = []  # those read across homes


@hookspec
def builderhelp_settings() -> type[Struct] | None:
    """The struct that `[plugins.NAME]` in builderhelp.toml is read into, and passed on as `settings`."""


@hookspec
def builderhelp_tools(settings: Any) -> Sequence[Tool | Lookup] | None:
    """The plugin's tools and lookups."""


@hookspec
def builderhelp_resources(settings: Any) -> Sequence[Resource] | None:
    """The plugin's resources and resource templates."""


@hookspec
def builderhelp_prompts(settings: Any) -> Sequence[Prompt] | None:
    """The plugin's prompts."""


@hookspec
def builderhelp_drivers(settings: Any) -> Sequence[Driver] | None:
    """The drivers that a source's TOML can name."""


@hookspec
def builderhelp_tables() -> Tables | None:
    """The plugin's own tables."""


@hookspec
def builderhelp_lifespan(settings: Any) -> AbstractAsyncContextManager[object] | None:
    """Entered in each worker before the plugin serves, and left after its last call."""


@hookspec
def builderhelp_observe(record: CallRecord) -> None:
    """Sees each audit record, shortly after its call."""
