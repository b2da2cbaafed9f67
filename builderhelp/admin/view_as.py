"""What a role, a customer or a person would get, with the reason for each thing that is hidden."""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from builderhelp.admin.operator import Operator
from builderhelp.admin.people import require_fit, require_user
from builderhelp.api import Section, SiteError
from builderhelp.engine.block_format import encode, exact_values
from builderhelp.engine.calls.explain import Decision, Explanation, SectionExplanation, explain
from builderhelp.store.records.directory import require_customers
from builderhelp.values.wording import counted


class Viewed(Struct, frozen=True):
    why: SectionExplanation
    section: Section | None  # None where it is hidden
    headings: list[str]
    rows: list[list[str]]
    withheld: list[Decision]  # rows and fields


class ViewedPacket(Struct, frozen=True):
    target: Decision
    sections: list[Viewed]


async def view_as(
    operator: Operator, *, person: str = "", role: str = "", customers: Sequence[str] = (), parcel: str = ""
) -> tuple[Explanation, list[ViewedPacket]]:
    """As `person`, or else as that role for those customers. Without a parcel, it is their first."""
    site = await operator.site(starts_plugins=True)
    if person:
        user = await require_user(operator.records, person)
        if user.is_disabled:
            raise SiteError(f"{user.name} is revoked, and sees nothing.")
        call = await site.call_as(user.role, subject=user.name)
    else:
        require_fit(site.snapshot.roles, role, customers)
        await require_customers(operator.records, customers)
        call = await site.call_as(role, customers, subject="")  # no grant can name this subject
    reach = call.admission.reach
    key = await site.parcel_id(parcel) if parcel else min(reach.parcels, default=None)
    sole = sorted(reach.customers) if len(reach.customers) == 1 else []
    whom = call.caller.subject or ", ".join([call.caller.role, *sole])
    await operator.record_reading("view as", whom, [key] if key else [], sole)
    try:
        view, packets = await explain(call, parcel=key), []
        if view.target is not None:
            handle = await call.parcel(view.target.name) if view.target.shown else None
            packets.append(_packet(view.target, view, await handle.sections() if handle else {}))
        for customer in sole:
            own = await explain(call, customer=customer)
            if own.target is not None and own.target.shown and own.sections:
                packets.append(_packet(own.target, own, await (await call.customer(customer)).sections()))
    finally:
        call.is_open = False
    return view, packets


def _packet(target: Decision, view: Explanation, sections: Mapping[str, Section]) -> ViewedPacket:
    explained = view.sections if target.shown else []
    return ViewedPacket(target, [_viewed(why, sections.get(why.name)) for why in explained])


def _viewed(why: SectionExplanation, section: Section | None) -> Viewed:
    rows = exact_values(section.rows) if section else []
    headings = list(dict.fromkeys(name for row in rows for name in row))
    withheld = []
    for source in why.sources if section else ():
        if not source.shown:
            withheld.append(Decision(f"the source {source.name}", False, source.reason))
        for group in source.rows:
            if not group.shown:
                whose = f"{counted(group.count, 'row')} of {group.customer or 'no customer'}"
                withheld.append(Decision(whose, False, group.reason))
            withheld += [field for field in group.fields if not field.shown]
    cells = [[_cell(row.get(name, "")) for name in headings] for row in rows]
    return Viewed(why, section, headings, cells, list(dict.fromkeys(withheld)))


def _cell(value: object) -> str:
    return value if isinstance(value, str) else encode(value).decode()
