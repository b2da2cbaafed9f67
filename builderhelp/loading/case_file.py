"""`[[cases]]` in policies/*.toml as they are written, and the slips that would make one meaningless."""

import re
from collections.abc import Collection, Iterator
from typing import Literal

from msgspec import Struct

from builderhelp.api.errors import require_known, suggest
from builderhelp.api.ids import field_name
from builderhelp.api.offers import Ownership
from builderhelp.engine.sources import Source
from builderhelp.loading.open_site import OpenSite
from builderhelp.loading.policies import Policy, check_label
from builderhelp.loading.toml_file import TomlFile
from builderhelp.store.directory import require_customers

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
