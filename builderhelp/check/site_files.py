"""Faults that loading lets pass, since the server can go on serving in spite of them."""

import asyncio
import re
from collections.abc import Collection, Iterator
from datetime import date

from builderhelp.api.errors import SiteError, suggest
from builderhelp.check import Finding, warning
from builderhelp.engine.catalog.entries import ToolEntry
from builderhelp.oauth.settings import read_sign_in
from builderhelp.site.assembly import Assembly
from builderhelp.site.open_site import OpenSite
from builderhelp.site.plugin_code import find_plugins
from builderhelp.sources.definition import source_path
from builderhelp.store.records.directory import list_customers

_SHORT_NAME = 21  # what one host leaves of a tool's name after its own prefix
_PORTABLE_NAME = re.compile(r"[A-Za-z0-9_-]+")


async def check_files(site: OpenSite) -> list[Finding]:
    assembly = site.loader.assembly
    plugins = {code.name for code in await asyncio.to_thread(find_plugins, site.site.folder, ())}
    customers = {customer.id for customer in await list_customers(site.store.records)}
    return [
        *_unmatched_names(assembly, plugins),
        *_sign_in_faults(assembly),
        *_imports_out_of_step(assembly),
        *_broken_notices(assembly, site.today),
        *_unknown_customers(assembly, customers),
        *_unportable_tools(assembly),
    ]


async def check_live_sources(site: OpenSite) -> list[Finding]:
    """An outage may pass by itself, so it is a warning. A missing column will not."""
    findings = []
    for health in await site.loader.live.health():
        path = source_path(health.name)
        if health.state == "broken":
            findings.append(
                Finding(health.detail if health.detail.startswith(path) else f"{path}: {health.detail}")
            )
        elif health.state == "down":
            findings.append(warning(f"{path}: The source is down. {health.detail}"))
        findings += [warning(f"{path}: {text}") for text in health.warnings]
    return findings


def _unmatched_names(assembly: Assembly, plugins: Collection[str]) -> Iterator[Finding]:
    """A misspelt name leaves the real tool without its notice, or the real plugin running."""
    settings, snapshot = assembly.settings, assembly.snapshot
    for key, kind, given, known in (
        ("tools", "tool", settings.tools, {*snapshot.tools, *snapshot.notices}),
        ("plugins", "plugin", settings.plugins, plugins),
        ("disabled_plugins", "plugin", settings.disabled_plugins, plugins),
    ):
        for name in given:
            if name not in known:
                message = f'{key} names "{name}", which is no {kind}. {suggest(name, known)}'
                yield Finding(str(assembly.settings_file.error(message, key, name)))


def _sign_in_faults(assembly: Assembly) -> Iterator[Finding]:
    try:
        read_sign_in(assembly.settings.sign_in, assembly.settings_file, assembly.snapshot.roles)
    except SiteError as error:
        yield Finding(str(error))


def _imports_out_of_step(assembly: Assembly) -> Iterator[Finding]:
    state = assembly.state
    for name in sorted({*assembly.source_files, *state.imported}):
        path, governing = source_path(name), assembly.source_files.get(name)
        if governing is None:
            continue  # deleting the file is how a source is removed
        if path not in assembly.parts:
            yield warning(f"{path} is missing, so the copy in the shared store serves. Put the file back.")
        elif governing.file.text != assembly.parts[path]:
            yield Finding(
                f"{path}: It is from another import than the live one, so edits to it have no effect. "
                "Put back the file that the last import wrote, or import again."
            )
        elif governing.is_import and name not in state.imported:
            yield Finding(f"{path}: The store has no rows of it. Import them, or delete the file.")


def _broken_notices(assembly: Assembly, today: date) -> Iterator[Finding]:
    tools = assembly.snapshot.tools
    for name, notice in assembly.snapshot.notices.items():
        if today >= notice.removal:
            continue
        own = assembly.settings.tools.get(name)
        if name not in tools and not (own and own.early_removal):
            yield Finding(
                f'The tool "{name}" is gone, though its notice promised it until {notice.removal}. '
                f"Put it back, or set early_removal = true under [tools.{name}] in builderhelp.toml."
            )
        if notice.replacement is not None and (notice.replacement not in tools or notice.replacement == name):
            yield Finding(
                f'"{name}" names the replacement "{notice.replacement}", which is no other tool. '
                f"{suggest(notice.replacement, tools.keys() - {name})}"
            )


def _unknown_customers(assembly: Assembly, customers: Collection[str]) -> Iterator[Finding]:
    for name, tool in assembly.snapshot.tools.items():
        for customer in sorted(tool.audience.only_for or ()):
            if customer not in customers:
                yield warning(
                    f'{name} is switched on for "{customer}", who is no customer. Mend the id, or add them.'
                )


def _unportable_tools(assembly: Assembly) -> Iterator[Finding]:
    for plugin in assembly.plugins:
        if plugin.code.origin != "built in":
            for offer in plugin.tools:
                for fault in _what_clients_refuse(assembly.snapshot.tools[offer.name]):
                    yield warning(f"{plugin.code.part}: {offer.name}: {fault}")


def _what_clients_refuse(tool: ToolEntry) -> Iterator[str]:
    if not _PORTABLE_NAME.fullmatch(tool.name):
        yield 'Some clients refuse a "." in a name. Use letters, digits, "_" and "-".'
    if len(tool.name) > _SHORT_NAME:
        yield f"Some hosts cut a name after {_SHORT_NAME} characters. Shorten it."
    if not tool.description:
        yield "It has no description, so a model must guess its use. Give the function a docstring."
    schema = tool.input_schema or {}
    if "'$ref'" in str(schema):
        yield "Some clients cannot follow a $ref in an input schema. Write the definition in its place."
    if schema.keys() & {"anyOf", "oneOf", "allOf"}:
        yield "Some clients refuse anyOf, oneOf or allOf at the root of an input schema. Use one object."
