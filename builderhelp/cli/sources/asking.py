"""`source test`: what a live source is sent for one id, and what it answers."""

import time

import msgspec
from msgspec import Struct
from structlog.testing import capture_logs

from builderhelp.api.errors import SiteError, Unavailable
from builderhelp.api.ids import split_parcel_id
from builderhelp.api.results import Row
from builderhelp.engine.encoding import exact_values
from builderhelp.engine.feeds.attempts import shown
from builderhelp.loading.live_sources import LiveSource


class Asked(Struct):
    id: str
    requests: list[str]
    rows: list[Row]
    milliseconds: int
    error: str | None


async def ask_source(live: LiveSource, typed: str) -> Asked:
    asked = Asked(_key(live, typed), [], [], 0, None)
    shown.set(asked.requests)
    began = time.perf_counter()
    try:
        with capture_logs():  # the error below says the same
            shares = (await live.line.ask((asked.id, (asked.id,)))).shares.values()
        asked.rows = [row for share in shares for _, body in share for row in _rows(body)]
    except Unavailable as error:
        last = live.line.last
        asked.error = last.fault.detail if last and last.fault else str(error)
    asked.milliseconds = round(1000 * (time.perf_counter() - began))
    return asked


def _rows(block: bytes) -> list[Row]:
    return exact_values(msgspec.json.decode(block, type=list[msgspec.Raw]))


def _key(live: LiveSource, typed: str) -> str:
    keys, own = live.line.back_end.wanted.keys, live.source.definition.jurisdiction
    if keys.is_customer:
        return typed
    jurisdiction, local_id = split_parcel_id(typed)
    if jurisdiction is None and own is None:
        raise SiteError(f"{live.source.name} serves every jurisdiction, so write JURISDICTION:{local_id}.")
    if own is not None and jurisdiction not in (None, own):
        raise SiteError(f"{live.source.name} serves {own}, not {jurisdiction}.")
    key = f"{jurisdiction or own}:{local_id}"
    return key if keys.asked(key) else f"{jurisdiction or own}:{keys.id_rules(local_id)}"
