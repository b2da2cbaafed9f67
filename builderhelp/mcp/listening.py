"""Open streams. Each is told when its own catalog or a resource of its own has changed, and only then."""

import asyncio
import math
from collections import Counter
from collections.abc import Callable

from msgspec import Struct

from builderhelp.api import Parcel, ToolError
from builderhelp.engine.call_state import Services
from builderhelp.engine.calls.call import Call
from builderhelp.engine.calls.dispatch import bind, find_resource
from builderhelp.engine.catalog.admission import Admission
from builderhelp.engine.refusals import NotAdmitted, Refusal
from builderhelp.mcp import messages
from builderhelp.mcp.listings import listing
from builderhelp.mcp.messages import Exchange, ListenFilter, ProtocolError, RequestId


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


_REVIEWS_A_TURN = 200
_LISTS = ("tools", "prompts", "resources")

# A list's name and None, or "updated" and a URI.
ChangeNotice = tuple[str, str | None]


def _digest(admission: Admission, name: str) -> str:
    digest = listing(admission.catalog, f"{name}/list").digest
    return (
        digest + listing(admission.catalog, "resources/templates/list").digest
        if name == "resources"
        else digest
    )


class _Listener:
    """Its notices are sets, so a reader that has stopped costs no more than one that keeps up."""

    __slots__ = (
        "admission",
        "deadline",
        "digests",
        "exchange",
        "id",
        "is_closing",
        "owed",
        "ready",
        "subscriptions",
        "told_early",
        "wake",
    )
    deadline: asyncio.Timeout

    def __init__(
        self,
        exchange: Exchange,
        id: RequestId | None,
        lists: list[str],
        subscriptions: dict[str, Subscription],
    ) -> None:
        self.exchange = exchange
        self.id = id  # None for an older client
        self.admission = exchange.admission
        self.digests = {name: _digest(self.admission, name) for name in lists}
        self.subscriptions = subscriptions
        self.owed: dict[ChangeNotice, None] = {}  # held until every worker serves the change
        self.told_early = False
        self.ready: dict[ChangeNotice, None] = {}
        self.wake: asyncio.Future[None] | None = None
        self.is_closing = False

    def everything(self) -> dict[ChangeNotice, None]:
        notices: list[ChangeNotice] = [(name, None) for name in self.digests]
        return dict.fromkeys(notices + [("updated", uri) for uri in self.subscriptions])

    def tell(self, notices: dict[ChangeNotice, None]) -> None:
        self.ready |= notices
        if self.wake is not None and not self.wake.done():
            self.wake.set_result(None)

    def close(self, seconds: float, *, with_notices: bool) -> None:
        if not self.is_closing:
            self.is_closing = True
            self.deadline.reschedule(asyncio.get_running_loop().time() + seconds)
            self.tell(self.everything() if with_notices else self.owed)

    def message(self, method: str, **params: object) -> bytes:
        tag = {} if self.id is None else {"_meta": {messages.SUBSCRIPTION_ID: self.id}}
        return messages.notification(f"notifications/{method}", params | tag)

    async def run(self) -> None:
        while self.ready or not self.is_closing:
            if self.ready:
                name, uri = notice = next(iter(self.ready))
                del self.ready[notice]
                updated = uri is not None
                await self.exchange.send(
                    self.message("resources/updated", uri=uri)
                    if updated
                    else self.message(f"{name}/list_changed")
                )
            else:
                self.wake = asyncio.get_running_loop().create_future()
                await self.wake
                if not (self.ready or self.is_closing):
                    await self.exchange.send(None)


class Listeners:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._open: set[_Listener] = set()
        self._owing: set[_Listener] = set()
        self._by_subject: Counter[str] = Counter()
        self.next_expiry = math.inf
        self.workers_agree = True  # on the catalog, as far as this one knows
        self.is_closed = False

    def __len__(self) -> int:
        return len(self._open)

    async def stream(self, exchange: Exchange, id: RequestId | None, wanted: ListenFilter) -> None:
        """Returns when the server ends the stream."""
        call = Call(self._services, exchange.admission, exchange.now)
        found = {uri: await subscribe(call, uri) for uri in wanted.resource_subscriptions}
        subscriptions = {uri: subscription for uri, subscription in found.items() if subscription is not None}
        wanted.resource_subscriptions = list(subscriptions)

        subject = call.caller.subject
        if self.is_closed or len(self._open) >= self._services.limits.streams:
            raise ProtocolError(
                503, messages.INTERNAL_ERROR, "This server can open no more streams. Try again."
            )
        if self._by_subject[subject] >= self._services.limits.streams_a_caller:
            raise ProtocolError(
                429,
                messages.INVALID_REQUEST,
                f"You have {self._by_subject[subject]} streams open. Close some.",
            )
        lists = [name for name in _LISTS if getattr(wanted, f"{name}_list_changed")]
        listener = _Listener(exchange, id, lists, subscriptions)
        try:
            async with asyncio.timeout(None) as listener.deadline:
                self._open.add(listener)
                self._by_subject[subject] += 1
                if not self.workers_agree:  # it may yet list from a worker that is behind
                    self._owe(listener, listener.everything())
                await self._review(listener)
                acknowledged = listener.message("subscriptions/acknowledged", notifications=wanted)
                await exchange.send(None if id is None else acknowledged)
                await listener.run()
        except TimeoutError:
            exchange.abandon()
        finally:
            self._open.discard(listener)
            self._owing.discard(listener)
            self._by_subject[subject] -= 1
            if self._by_subject[subject] <= 0:
                del self._by_subject[subject]

    def _owe(self, listener: _Listener, notices: dict[ChangeNotice, None]) -> None:
        if notices:
            listener.owed |= notices
            listener.told_early = False
            self._owing.add(listener)

    async def review(self, *, only_expired: bool = False) -> None:
        """Compares each listener's catalog and subscriptions with what it was last told."""
        self.next_expiry, now = math.inf, self._services.clock()
        for turn, listener in enumerate(list(self._open), 1):
            if only_expired and now < listener.admission.valid_until:
                self.next_expiry = min(self.next_expiry, listener.admission.valid_until)
                continue
            await self._review(listener)
            if turn % _REVIEWS_A_TURN == 0:
                await asyncio.sleep(0)

    async def _review(self, listener: _Listener) -> None:
        try:
            admission = await listener.exchange.readmit()
        except NotAdmitted:
            if listener in self._open:
                listener.close(
                    self._services.limits.stream_closing_seconds,
                    with_notices=self._services.clock() < listener.admission.caller.expires_at,
                )
            return
        if listener not in self._open:
            return
        self.next_expiry = min(self.next_expiry, admission.valid_until)
        if listener.id is None and not listener.exchange.serves_older:
            listener.close(self._services.limits.stream_closing_seconds, with_notices=True)
        if admission is listener.admission:
            return
        listener.admission = admission
        for name, known in listener.digests.items():
            if (digest := _digest(admission, name)) != known:
                listener.digests[name] = digest
                self._owe(listener, {(name, None): None})
        for uri, subscription in listener.subscriptions.items():
            if (version := version_of(admission, uri, subscription.parcel)) != subscription.version:
                subscription.version = version
                self._owe(listener, {("updated", uri): None})

    def list_changed(self, name: str) -> None:
        for listener in self._open:
            if name in listener.digests:
                self._owe(listener, {(name, None): None})

    def resource_changed(self, uri_matches: Callable[[str], object]) -> None:
        for listener in self._open:
            for uri, subscription in listener.subscriptions.items():
                if subscription.version is not None and uri_matches(uri):
                    self._owe(listener, {("updated", uri): None})

    def parcel_changed(self, parcel: str, section: str, customer: str | None) -> None:
        for listener in self._open:
            for uri, subscription in listener.subscriptions.items():
                if subscription.sees(listener.admission, parcel, section, customer):
                    self._owe(listener, {("updated", uri): None})

    @property
    def owes_notices(self) -> bool:
        return bool(self._owing)

    def release(self, *, for_good: bool) -> None:
        """Sends what is owed. Unless `for_good`, it stays owed, to be sent again once all workers agree."""
        for listener in self._owing:
            if for_good or not listener.told_early:
                listener.tell(listener.owed)
            listener.told_early = True
            if for_good:
                listener.owed = {}
        if for_good:
            self._owing.clear()

    def keep_alive(self) -> None:
        for listener in self._open:
            listener.tell({})

    def close(self) -> None:
        """Whatever serves these clients next may have another catalog, so each gets its notices first."""
        self.is_closed = True
        for listener in self._open:
            listener.close(self._services.limits.stream_closing_seconds, with_notices=True)
