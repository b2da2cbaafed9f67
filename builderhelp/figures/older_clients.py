"""Who still speaks a revision before 2026-07-28, and whether that route can be closed."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Literal

from msgspec import Struct

from builderhelp.engine.wording import counted
from builderhelp.store.usage import ClientTotal

QUIET_DAYS = 28
KINDS = ("legacy", "legacy name", "modern")

State = Literal["closed", "in use", "too early to tell", "can be closed"]


class OlderClient(Struct, frozen=True, kw_only=True):
    id: str
    names: list[str]  # as it registered, and as it introduces itself
    requests: int
    modern_requests: int
    last_seen: date


class OlderRoute(Struct, frozen=True):
    state: State
    advice: str
    sunset: date | None
    clients: list[OlderClient]  # of the last `QUIET_DAYS`, the busiest first


def older_clients(totals: Iterable[ClientTotal], registered_names: Mapping[str, str]) -> list[OlderClient]:
    grouped: defaultdict[tuple[str, str], list[ClientTotal]] = defaultdict(list)
    for total in totals:
        grouped[total.kind, total.client].append(total)

    def client(id: str) -> OlderClient:
        names = [registered_names.get(id), *sorted(one.name for one in grouped["legacy name", id])]
        return OlderClient(
            id=id,
            names=[name for name in dict.fromkeys(names) if name],
            requests=sum(one.count for one in grouped["legacy", id]),
            modern_requests=sum(one.count for one in grouped["modern", id]),
            last_seen=max(one.last_day for one in grouped["legacy", id]),
        )

    ids = sorted(id for kind, id in grouped if kind == "legacy")
    return sorted(map(client, ids), key=lambda one: -one.requests)


def older_route(
    clients: list[OlderClient], sunset: date | None, counted_since: date | None, today: date
) -> OlderRoute:
    state: State
    if sunset is not None and sunset <= today:
        return OlderRoute("closed", f"Older clients have been refused since {sunset}.", sunset, clients)
    if clients:
        who = counted(len(clients), "client")
        state, advice = "in use", f"Closing it would cut off {who} seen in the last {QUIET_DAYS} days."
    elif counted_since is None or today - counted_since < timedelta(days=QUIET_DAYS):
        state = "too early to tell"
        advice = f"No older client has called, but the site has not yet served for {QUIET_DAYS} days."
    else:
        state, advice = "can be closed", f"No older client has called for {QUIET_DAYS} days."
    if sunset is not None:
        advice += f" It closes on {sunset}."
    elif state == "can be closed":
        advice += " To close it, set legacy_sunset in builderhelp.toml."
    return OlderRoute(state, advice, sunset, clients)
