"""`[[cases]]` in policies/*.toml: what must be allowed or denied, put to the code that enforces it."""

import math
import re
from collections.abc import Collection, Iterator
from datetime import timedelta
from typing import Literal

from msgspec import Struct

from builderhelp.access.calls import Audience
from builderhelp.access.fields import Field, check_label, judge_field, readable_labels
from builderhelp.access.reach import Link, Reach, Standing, limited_reach
from builderhelp.access.roles import Identity
from builderhelp.access.rows import Owner, Sight, judge_row, owner_of_rows
from builderhelp.api import Parcel, field_name
from builderhelp.api.errors import SiteError, require_known, suggest
from builderhelp.api.offers import Ownership
from builderhelp.engine.calls.call import Call
from builderhelp.engine.calls.explain import (
    Decision,
    explain_call,
    explain_field,
    explain_parcel,
    explain_verdict,
)
from builderhelp.engine.catalog.admission import CallTarget
from builderhelp.engine.catalog.source import Source
from builderhelp.engine.catalog.views import SourceView
from builderhelp.site.open_site import OpenSite
from builderhelp.site.policies import Policy
from builderhelp.store.records.directory import require_customers
from builderhelp.values.toml_file import TomlFile

_HEADER = re.compile(r"(?m)^[ \t]*\[\[\s*cases\s*\]\]")


class Case(Struct, frozen=True, kw_only=True):
    name: str = ""
    expect: Literal["allow", "deny"]
    # Who asks.
    role: str
    customers: list[str] = []
    subject: str = ""
    token_scopes: list[str] | None = None
    # For what: a tool, a section, or any source under a scope.
    tool: str | None = None
    section: str | None = None
    scope: str | None = None
    rows: Ownership | None = None
    # Where: a parcel of the site's, or one to which the caller stands so.
    parcel: str | None = None
    standing: Literal["owner", "former owner", "stranger"] | None = None
    # Which row, and which field.
    row_of: Literal["self", "earlier owner", "another", "nobody"] | None = None
    field: str | None = None
    label: str | None = None


def located_cases(policy: Policy) -> Iterator[tuple[TomlFile, int, object]]:
    """Each case with its line, and its file less the cases above it, so that a fault is blamed on its own."""
    file, tables = policy.file, policy.definition.cases
    starts = [header.start() for header in _HEADER.finditer(file.text)]
    if len(starts) != len(tables):
        raise file.error("Write each case under a [[cases]] line of its own.", "cases")
    for start, table in zip(starts, tables, strict=True):
        above = file.text.count("\n", 0, start)
        located = TomlFile(file.path, "")
        located.text = "\n" * above + file.text[start:]
        yield located, above + 1, table


async def check_case(site: OpenSite, case: Case, file: TomlFile) -> None:
    """A slip in a name would make a "deny" case pass for ever."""
    snapshot = site.snapshot

    def known(key: str, name: str | None, names: Collection[str]) -> None:
        with file.blame("cases", name or key):
            require_known(key, name, names)

    known("role", case.role, snapshot.roles)
    known("tool", case.tool, snapshot.tools)
    known("section", case.section, snapshot.sections)
    for scope in (case.scope, *(case.token_scopes or ())):
        known("scope", scope, snapshot.scopes)
    with file.blame("cases", "label"):
        if case.label is not None:
            check_label(case.label, snapshot.labels)
    with file.blame("cases", "customers"):
        await require_customers(site.store.records, case.customers)

    asked = [name for name in ("tool", "section", "scope") if getattr(case, name) is not None]
    has_source = bool(sources_of(site, case))
    for is_wrong, advice in (
        (len(asked) > 1, "Give one of tool, section and scope."),
        (
            not (asked or case.parcel or case.standing or case.label),
            "Say what is asked for: a tool, section, scope, parcel or label.",
        ),
        (case.parcel and case.standing, "Give parcel or standing, not both."),
        (case.rows and not case.scope, "rows goes with scope. A section says whose its rows are."),
        (case.row_of and not (has_source or case.scope), "row_of needs a section or a scope."),
        (case.field and not has_source, "field needs a section. For any field with a label, use label."),
        (case.field and case.label, "Give field or label, not both."),
    ):
        if is_wrong:
            raise file.error(advice, "cases")
    if case.field is not None:
        fields = {field.name for source in sources_of(site, case) for field in source.fields}
        if field_name(case.field) not in fields:
            raise file.error(f'No field "{case.field}". {suggest(case.field, fields)}', "cases", "field")


def sources_of(site: OpenSite, case: Case) -> tuple[Source, ...]:
    section = site.snapshot.tools[case.tool].section if case.tool else case.section
    return site.snapshot.sections[section].sources if section else ()


# Stand-ins, which no real id can equal, since ids are printable.
_SELF, _EARLIER, _ANOTHER, _HOME = "\0self", "\0earlier", "\0another", "\0home"


class CaseOutcome(Struct, frozen=True):
    file: str
    line: int
    name: str
    expected: str
    passed: bool
    reason: str

    def __str__(self) -> str:
        instead = "denied" if self.expected == "allow" else "allowed"
        verdict = "passed" if self.passed else f"expected {self.expected}, but it is {instead}"
        return f"{self.file}:{self.line}: {self.name}: {verdict}: {self.reason}."


async def run_cases(site: OpenSite) -> list[CaseOutcome]:
    """Raises `BrokenPart` for a case that cannot be run as written."""
    outcomes = []
    for policy in site.loader.assembly.policies:
        for number, (file, line, table) in enumerate(located_cases(policy), 1):
            case = file.convert(table, Case, "cases")
            await check_case(site, case, file)
            steps = await _decisions(site, case, file)
            last = next((step for step in steps if not step.shown), steps[-1])
            passed = last.shown == (case.expect == "allow")
            outcomes.append(
                CaseOutcome(file.path, line, case.name or f"case {number}", case.expect, passed, last.reason)
            )
    return outcomes


async def _decisions(site: OpenSite, case: Case, file: TomlFile) -> list[Decision]:
    call = await site.call_as(case.role, case.customers, case.subject, case.token_scopes)
    catalog, steps = call.admission.catalog, []
    sources = list(sources_of(site, case))
    if case.parcel is None:
        parcel, place, reach = _HOME, None, _imagined_reach(call, case)
        is_reached = reach.standing(parcel) is not None
        if case.standing is not None:
            steps.append(Decision("", is_reached, f"the parcel is {'in' if is_reached else 'out of'} reach"))
    else:
        with file.blame("cases", "parcel"):
            parcel, reach = await site.parcel_id(case.parcel), call.admission.reach
            if not await site.has_parcel(parcel):
                raise SiteError(f'No parcel "{case.parcel}" has an imported row or a link.')
        place = parcel.partition(":")[0]
        steps.append(await explain_parcel(call, parcel))
        sources = [
            source for source in sources if source.covers(place) and await _serves(call, source, parcel)
        ]
    standing = reach.standing(parcel)
    if case.tool:  # of a parcel that is out of reach, the steps above say more
        target = None if standing is None else CallTarget(Parcel, standing, place)
        steps.insert(0, explain_call(catalog, case.tool, site.snapshot.tools[case.tool], target))
    if standing is None:
        return steps
    if case.field is not None:
        sources = [one for one in sources if field_name(case.field) in (field.name for field in one.fields)]
    if sources_of(site, case) and not sources:
        return [*steps, Decision("", False, "no such source serves the parcel's jurisdiction")]
    # Of a section's several sources, one that shows the thing is enough.
    tried: list[Source | None] = [*sources] or [None]
    ways = [_through(call, case, source, parcel, reach, standing) for source in tried]
    return steps + next((way for way in ways if all(step.shown for step in way)), ways[0])


async def _serves(call: Call, source: Source, parcel: str) -> bool:
    generations = tuple(one.generation for one in source.origin.stored)
    return not source.leaves_out(
        parcel, has_rows=bool(await call.services.records.blocks(generations, parcel))
    )


def _imagined_reach(call: Call, case: Case) -> Reach:
    """One home, which an earlier owner sold to the caller's customer, who may since have sold it too."""
    reach, today = call.admission.reach, call.today
    if reach.everything:
        return reach
    bought, sold = today - timedelta(days=2), today if case.standing == "former owner" else None
    customers = reach.customers or frozenset({_SELF})
    holders = [_ANOTHER] if case.standing == "stranger" else customers
    links = [Link(_EARLIER, _HOME, None, bought), *(Link(holder, _HOME, bought, sold) for holder in holders)]
    identity = Identity(subject="", client_id="", role=case.role, expires_at=math.inf, customers=customers)
    return limited_reach(identity, [], links, today)


def _through(
    call: Call, case: Case, source: Source | None, parcel: str, reach: Reach, standing: Standing
) -> list[Decision]:
    catalog = call.admission.catalog
    steps, sight = [], Sight.WHOLE
    owner: Owner | None = None
    if source is not None:
        owner = source.owner
        verdict = catalog.judge_source(source.audience, standing)
        steps.append(explain_verdict(source.name, verdict, source.audience))
    elif case.scope is not None:
        names_customer = case.row_of not in (None, "nobody")
        owner = owner_of_rows(case.rows, case.scope, names_customer) if case.rows or case.row_of else None
        audience = Audience(case.scope, staff_only=owner == "staff")
        steps.append(explain_verdict(case.scope, catalog.judge_source(audience, standing), audience))

    if owner is not None and (case.row_of or case.standing or case.parcel):
        whose = case.row_of or ("nobody" if owner == "parcel" else "self")
        sight, reason = judge_row(owner, _row_customer(whose, reach, standing), reach, standing)
        steps.append(Decision("", sight is not Sight.NONE, reason))

    suppressed = parcel in catalog.snapshot.suppressed and (source is None or source.keyed_on == "parcel")
    if source is not None and case.field is not None:
        (field,) = (field for field in source.fields if field.name == field_name(case.field))
        steps.append(explain_field(SourceView(source, catalog.viewpoint.labels), field, sight, suppressed))
    elif case.label is not None:
        labels = readable_labels(catalog.viewpoint.labels, sight, suppressed)
        steps.append(Decision("", *judge_field(Field("", "text", case.label), "", labels, sight, None)))
    return steps


def _row_customer(whose: str, reach: Reach, standing: Standing) -> str | None:
    if whose == "self":
        return min(standing.customers or reach.customers, default=_SELF)
    if whose == "earlier owner":
        return min(standing.predecessors - reach.customers, default=_EARLIER)
    return None if whose == "nobody" else _ANOTHER
