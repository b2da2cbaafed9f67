"""`policy`."""

from collections.abc import Iterable, Iterator

import click
import msgspec

from builderhelp.admin.operator import Operator
from builderhelp.api import field_name
from builderhelp.api.errors import SiteError, require_known
from builderhelp.check.policy_cases import run_cases
from builderhelp.cli.options import on_site, operating
from builderhelp.cli.printing import json_option, note, print_json, print_table
from builderhelp.engine.calls.explain import Decision, Explanation, RowGroup, SectionExplanation, explain
from builderhelp.engine.catalog.snapshot import Snapshot
from builderhelp.site.folder import Site
from builderhelp.site.open_site import open_site
from builderhelp.store.records.directory import require_customers
from builderhelp.values.wording import counted

policy = click.Group("policy")

_Line = tuple[str, str, str]


@policy.command()
@json_option
@on_site
async def test(site: Site, as_json: bool) -> None:
    """Run the [[cases]] in policies/*.toml."""
    async with open_site(site, strict=True) as loaded:
        outcomes = await run_cases(loaded)
    failed = [outcome for outcome in outcomes if not outcome.passed]
    if as_json:
        print_json({"passed": len(outcomes) - len(failed), "failed": len(failed), "cases": outcomes})
    if failed:
        raise SiteError("\n".join([f"{len(failed)} of {len(outcomes)} cases failed.", *map(str, failed)]))
    if not as_json:
        click.echo(f"{len(outcomes)} cases passed." if outcomes else "There are no [[cases]] in policies/.")


@policy.command("explain")
@click.option("--role", required=True)
@click.option("--customer", "customers", multiple=True, metavar="ID", help="As given to `token`.")
@click.option("--subject", default="", help="Adds this subject's grants.")
@click.option("--scope", "scopes", multiple=True, help="As given to `token`.")
@click.option("--parcel", metavar="PARCEL_ID", help="Explain this parcel's packet, row by row.")
@click.option("--packet-of", metavar="ID", help="Explain this customer's own sections, row by row.")
@click.option("--tool", help="Only this tool.")
@click.option("--section", help="Only this section.")
@click.option("--field", help="Only this field.")
@json_option
@operating
async def explain_(
    operator: Operator,
    role: str,
    customers: tuple[str, ...],
    subject: str,
    scopes: tuple[str, ...],
    parcel: str | None,
    packet_of: str | None,
    tool: str | None,
    section: str | None,
    field: str | None,
    as_json: bool,
) -> None:
    """Say why a caller can or cannot see each tool, section, row and field."""
    if parcel and packet_of:
        raise click.UsageError("Give --parcel or --packet-of, not both.")
    field = field and field_name(field)
    loaded = await operator.site(starts_plugins=bool(parcel or packet_of))
    _check_names(loaded.snapshot, scopes, tool, section, field)
    await require_customers(loaded.store.records, customers)
    call = await loaded.call_as(role, customers, subject, scopes or None)
    parcel = parcel and await loaded.parcel_id(parcel)
    if parcel and not await loaded.has_parcel(parcel):
        note(f"{parcel} has no imported row and no link.")
    found = await explain(call, parcel=parcel, customer=packet_of)
    if tool or section or field:
        found = _narrowed(found, loaded.snapshot, tool, section, field)
    if as_json:
        print_json(found)
        return
    reach = "all customers" if found.reaches_all else ", ".join(found.customers + found.parcels) or "nothing"
    click.echo(f"{found.role} reaches {reach}")
    click.echo(f"Scopes: {', '.join(found.scopes) or 'none'}\nLabels: {', '.join(found.labels) or 'none'}\n")
    print_table(("Verdict", "What", "Why"), _lines(found, field))


def _check_names(
    snapshot: Snapshot, scopes: Iterable[str], tool: str | None, section: str | None, field: str | None
) -> None:
    for scope in scopes:
        require_known("scope", scope, snapshot.scopes)
    require_known("tool", tool, snapshot.tools)
    require_known("section", section, snapshot.sections)
    sources = snapshot.sections[section].sources if section else snapshot.sources
    require_known("field", field, {one.name for source in sources for one in source.fields})


def _narrowed(
    found: Explanation, snapshot: Snapshot, tool: str | None, section: str | None, field: str | None
) -> Explanation:
    section = section or (tool and snapshot.tools[tool].section)

    def is_wanted(name: str) -> bool:
        fields = {one.name for source in snapshot.sections[name].sources for one in source.fields}
        return name == section if section else field in fields

    return msgspec.structs.replace(
        found,
        tools=[decision for decision in found.tools if decision.name == tool],
        resources=[],
        prompts=[],
        sections=[one for one in found.sections if is_wanted(one.name)],
    )


def _line(what: str, decided: Decision | RowGroup | SectionExplanation) -> _Line:
    return "allow" if decided.shown else "deny", what, decided.reason


def _lines(found: Explanation, field: str | None) -> Iterator[_Line]:
    def fields(decisions: list[Decision], indent: str) -> Iterator[_Line]:
        return (_line(f"{indent}field {one.name}", one) for one in decisions if field in (None, one.name))

    for kind, decisions in (("tool", found.tools), ("resource", found.resources), ("prompt", found.prompts)):
        yield from (_line(f"{kind} {decision.name}", decision) for decision in decisions)
    if found.target is not None:
        yield _line(found.target.name, found.target)
    for section in found.sections:
        yield _line(f"section {section.name}", section)
        for source in section.sources:
            if len(section.sources) > 1:
                yield _line(f" source {source.name}", Decision(source.name, source.shown, source.reason))
            if source.unavailable is not None:
                yield "", "  rows", source.unavailable
            if not source.rows:
                yield from fields(source.fields, "  ")
            for group in source.rows:
                rows = counted(group.count, "row")
                yield _line(f"  {rows} of {group.customer or 'no customer'}", group)
                yield from fields(group.fields, "    ")
