"""Folders of documents that no one is served, since they match no home or no row."""

import asyncio
from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from itertools import islice

from builderhelp.api import Files, SourceDown
from builderhelp.api.errors import suggest
from builderhelp.check import Finding, warning
from builderhelp.engine.catalog.source import SectionEntry
from builderhelp.site.open_site import OpenSite
from builderhelp.sources.live.files import folders_of, is_buyer, spellings_of
from builderhelp.sources.live.registry import LiveSource
from builderhelp.store.records.directory import list_customers
from builderhelp.store.records.documents import stored_values

_MOST_NAMED = 20  # of each kind, for each source
_MOST_COMPARED = 5000


async def check_documents(site: OpenSite) -> list[Finding]:
    findings = []
    for live in site.loader.live.serving.values():
        if (files := live.client.back_end.reader.files()) is None:
            continue
        try:
            kinds = [
                await asyncio.to_thread(list, files.misfiled()),
                await _without_a_home(site, live, files),
                await _without_a_row(site, files),
                await _without_a_customer(site, files),
            ]
        except SourceDown as fault:
            findings.append(warning(f"{live.source.file.path}: Its folders were not checked. {fault.detail}"))
            continue
        for faults in kinds:
            findings += [warning(f"{live.source.file.path}: {line}") for line in _worded(faults)]
    return findings


def _worded(faults: list[tuple[str, str]]) -> Iterator[str]:
    yield from (f'"{path}" {fault}' for path, fault in faults[:_MOST_NAMED])
    if len(faults) > _MOST_NAMED:
        yield f"The same goes for {len(faults) - _MOST_NAMED:,} more."


async def _without_a_home(site: OpenSite, live: LiveSource, files: Files) -> list[tuple[str, str]]:
    keys, filed_ids = live.client.back_end.spec.keys, site.loader.assembly.state.filed_ids
    renamed = {old: new for new, ids in filed_ids.items() for old in ids}
    faults, matched = {}, set()
    for folder in await asyncio.to_thread(list, files.parcel_folders()):
        parcel = keys.key_of([folder.id], live.source.definition.jurisdiction)
        if parcel is None or not (parcel in filed_ids or await site.has_parcel(parcel)):
            faults[folder.path] = (
                "matches no home: no row or link has that id, or another folder has it too. "
                "Name it by the id, alone or with its buyer."
            )
        elif keys.spell(parcel) != folder.id:
            faults[folder.path] = f'matches no home. The site asks for it as "{keys.spell(parcel)}".'
        elif folder.buyer and not await is_buyer(
            site.services.records, renamed.get(parcel, parcel), folder.buyer
        ):
            faults[folder.path] = (
                f'matches no home: no buyer of {parcel} is called "{folder.buyer}". Name it by the id alone.'
            )
        else:
            matched.add(folder.path)
    return [(path, fault) for path, fault in faults.items() if path not in matched]


async def _without_a_customer(site: OpenSite, files: Files) -> list[tuple[str, str]]:
    paths = await asyncio.to_thread(lambda: {file.customer: file.path for file in files.walk()})
    known = {one.id for one in await list_customers(site.store.records)}
    by_case = {one.casefold(): one for one in known}
    return [
        (
            path,
            f'is for staff: no customer has the id "{customer}".{_nearest(customer.casefold(), by_case)}',
        )
        for customer, path in paths.items()
        if customer is not None and customer not in known
    ]


async def _without_a_row(site: OpenSite, files: Files) -> list[tuple[str, str]]:
    sections = {name: one for name, one in site.snapshot.sections.items() if one.keyed_on == "parcel"}
    faults = []
    for (name, field), by_value in (await asyncio.to_thread(folders_of, files)).items():
        if not name:
            continue
        path = next(iter(by_value.values()))[0].path.rpartition("/")[0]
        if name not in sections:
            faults.append((path, f'names no section "{name}". {suggest(name, sections)}'))
        elif field not in (
            fields := {one.name for source in sections[name].sources for one in source.fields}
        ):
            faults.append((path, f'names no field "{field}" of {name}. {suggest(field, fields)}'))
        elif (values := await _values(site, sections[name], field)) is not None:
            faults += [
                (folder.path, f"matches no home: no row of {name} has that {field}.{_nearest(value, values)}")
                for value, folders in by_value.items()
                if value not in values
                for folder in folders
            ]
    return faults


async def _values(site: OpenSite, section: SectionEntry, field: str) -> dict[str, object] | None:
    """By their spelling. None where only a back end or a plugin knows them."""
    if not all(source.origin.stored for source in section.sources):
        return None
    generations = [one.generation for source in section.sources for one in source.origin.stored]
    cells = await stored_values(site.store.records, generations, field)
    return {text: cell for cell in cells for text in spellings_of(cell)}


def _nearest(value: str, values: Mapping[str, object]) -> str:
    close = get_close_matches(value, list(islice(values, _MOST_COMPARED)), n=1)
    return f' Did you mean "{values[close[0]]}"?' if close else ""
