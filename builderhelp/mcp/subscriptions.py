"""A listener's subscription to one resource, and how to tell that it has changed for that listener."""

from msgspec import Struct

from builderhelp.api.errors import ToolError
from builderhelp.api.handles import Parcel
from builderhelp.engine.calls.call import Call
from builderhelp.engine.calls.dispatch import bind, find_resource
from builderhelp.engine.catalog.admission import Admission
from builderhelp.engine.refusals import Refusal


class Subscription(Struct):
    parcel: str | None
    version: int | None  # None while the listener cannot read it

    def sees(self, admission: Admission, parcel: str, section: str, customer: str | None) -> bool:
        """Whether this listener could read the row that changed. Others must not learn even that it did."""
        is_visible = section in admission.catalog.sections and admission.reach.has_record(parcel, customer)
        return parcel == self.parcel and is_visible


async def subscribe(call: Call, uri: str) -> Subscription | None:
    """None for a resource that the caller cannot read, whatever the reason."""
    try:
        entry, arguments = find_resource(call, uri)
        keywords = await bind(call, entry, arguments)
    except (ToolError, Refusal):
        return None
    handle = entry.signature.handles.get(Parcel)
    parcel = keywords[handle.name].id if handle else None
    return Subscription(parcel, version_of(call.admission, uri, parcel))


def version_of(admission: Admission, uri: str, parcel: str | None) -> int | None:
    """Changes with the imports, fields and standing that this caller's view of the parcel rests on."""
    if not any(entry.pattern.fullmatch(uri) for entry in admission.catalog.resources):
        return None
    if parcel is None:
        return 0
    catalog, standing = admission.catalog, admission.reach.standing(parcel)
    if standing is None:
        return None
    shown = tuple(
        (name, view.source.owner, tuple(view.fields), view.imported)
        for name, views in catalog.plan("parcel", parcel.partition(":")[0], None).sections
        for view in views
    )
    return hash((shown, standing, parcel in catalog.snapshot.suppressed))
