"""Tick, a durable checklist. There is no current project: every call names the one that it means."""

from msgspec import Struct

from builderhelp import Lookup, Tables, Tool, hookimpl

from . import listing, projects, todos
from .punch_list import get_punch_list
from .tables import TABLES


class Settings(Struct, frozen=True):
    personal: bool = False  # no project belongs to a parcel, and packets have no punch list


@hookimpl
def builderhelp_settings() -> type[Settings]:
    return Settings


@hookimpl
def builderhelp_tables() -> Tables:
    return TABLES


@hookimpl
def builderhelp_tools(settings: Settings) -> list[Tool | Lookup]:
    always = [
        projects.delete_project,
        projects.restore_project,
        todos.write_todo,
        listing.list_todos,
        todos.delete_todo,
    ]
    if settings.personal:
        return [*always, projects.create_personal_project, projects.list_personal_projects]
    return [*always, projects.create_project, projects.list_projects, get_punch_list]
