"""Suggestions for an argument of a prompt or a resource template, from within the caller's reach."""

from builderhelp.api.handles import Customer, Parcel
from builderhelp.engine.call import Call
from builderhelp.engine.entries import PromptEntry, ResourceEntry
from builderhelp.engine.refusals import BadRequest
from builderhelp.engine.resolving import jurisdictions
from builderhelp.engine.running import guarded
from builderhelp.engine.search import parcels_from

MAX_SUGGESTIONS = 100


def find_template(call: Call, uri: str) -> ResourceEntry:
    catalog = call.admission.catalog
    for entry in catalog.resources:
        if entry.offer.uri == uri:
            return entry
    withheld = [entry.audience for entry in catalog.snapshot.resources if entry.offer.uri == uri]
    raise catalog.refusal(withheld, "Unknown resource template. Call resources/templates/list again.")


async def complete(call: Call, entry: PromptEntry | ResourceEntry, argument: str, typed: str) -> list[str]:
    """Up to one more than `MAX_SUGGESTIONS`, so that the client can be told there are more."""
    signature, call.peer = entry.signature, None  # MCP lets no completion ask for input
    if argument not in signature.names:
        raise BadRequest(f'No argument "{argument[:100]}". It takes: {", ".join(signature.names) or "none"}.')
    if completer := entry.offer.complete.get(argument):
        return list(await guarded(call, entry.offer.name, completer(call, typed)))[: MAX_SUGGESTIONS + 1]
    if not typed.isprintable():
        return []
    if argument == "parcel_id" and Parcel in signature.handles:
        return await _parcel_ids(call, typed)
    if argument == "customer_id" and Customer in signature.handles:
        reach = call.admission.reach
        known = sorted(reach.customers)
        if reach.everything:
            known = await call.services.records.customers_from(typed, MAX_SUGGESTIONS + 1)
    else:
        known = [str(value) for value in signature.schema["properties"][argument].get("enum", ())]
    return [value for value in known if value.startswith(typed)][: MAX_SUGGESTIONS + 1]


async def _parcel_ids(call: Call, typed: str) -> list[str]:
    found: dict[str, None] = {}
    for prefix in (typed, *(f"{place}:{typed}" for place in await jurisdictions(call))):
        following = await parcels_from(call, prefix, MAX_SUGGESTIONS + 1)
        found.update(dict.fromkeys(parcel for parcel in following if parcel.startswith(prefix)))
    return list(found)[: MAX_SUGGESTIONS + 1]
