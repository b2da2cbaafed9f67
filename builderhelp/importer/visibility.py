"""Tries a source's definition against the whole site, and says who would see what."""

from collections.abc import Mapping

import msgspec
from msgspec import Struct

from builderhelp.access.calls import Verdict, Viewpoint, judge_offer
from builderhelp.access.roles import Role
from builderhelp.access.rows import Sight
from builderhelp.engine.catalog.source import Source
from builderhelp.engine.catalog.views import SourceView
from builderhelp.importer.report import RoleSight, Visibility
from builderhelp.site.assembly import assemble
from builderhelp.site.open_site import OpenSite
from builderhelp.sources.definition import source_path
from builderhelp.store.records.imports import ImportedSource


class Trial(Struct, frozen=True):
    visibility: Visibility | None = None  # None for a source without rows
    searched: tuple[str, ...] = ()


def try_definition(site: OpenSite, source: ImportedSource, others: Mapping[str, ImportedSource]) -> Trial:
    """Raises if the site could not serve it."""
    assembly, path = site.loader.assembly, source_path(source.name)
    loaded = {name: other for name, other in others.items() if source_path(name) in assembly.parts}
    state = msgspec.structs.replace(assembly.state, imported={**loaded, source.name: source})
    parts = {**assembly.parts, path: source.definition}
    snapshot = assemble(parts, state, site.site.environment, site.loader.live, parts.keys() - {path}).snapshot
    for section in snapshot.sections.values():
        if own := [part for part in section.sources if part.name == source.name]:
            visibility = Visibility(
                tool=f"get_{section.name}",
                scope=own[0].audience.scope or "",
                owner=own[0].owner,
                roles=[_sight(role, own) for _, role in sorted(snapshot.roles.items())],
            )
            return Trial(visibility, own[0].search)
    return Trial()


def _sight(role: Role, parts: list[Source]) -> RoleSight:
    audience = parts[0].audience
    names = [field.name for field in parts[0].fields]
    switched_on = frozenset([audience.only_for] if audience.only_for is not None else [])
    offer = judge_offer(
        audience, Viewpoint(role.scopes, role.scopes, role.labels, role.reach == "all", switched_on)
    )
    if offer is not Verdict.ALLOWED:
        return RoleSight(role.name, [], names, offer.value)
    seen = {field.name for part in parts for field in SourceView(part, role.labels).fields_for(Sight.WHOLE)}
    return RoleSight(
        role.name, [name for name in names if name in seen], [name for name in names if name not in seen]
    )
