"""Which roles see which of a source's columns."""

from builderhelp.access.calls import Verdict, Viewpoint, judge_offer
from builderhelp.access.roles import Role, customers_first
from builderhelp.access.rows import Sight
from builderhelp.engine.catalog.snapshot import Snapshot
from builderhelp.engine.catalog.source import Source
from builderhelp.engine.catalog.views import SourceView
from builderhelp.importer.report import RoleSight, Visibility


def visibility_of(snapshot: Snapshot, name: str) -> Visibility | None:
    """None for a source without rows."""
    for section in snapshot.sections.values():
        if own := [part for part in section.sources if part.name == name]:
            return Visibility(
                tool=f"get_{section.name}",
                scope=own[0].audience.scope or "",
                owner=own[0].owner,
                roles=[_sight(role, own) for _, role in sorted(snapshot.roles.items())],
                customers_role=next(
                    (one.name for one in customers_first(snapshot.roles) if one.reach == "own"), None
                ),
            )
    return None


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
