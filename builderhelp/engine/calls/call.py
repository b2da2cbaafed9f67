"""One call by one caller: the `Context` that plugins get."""

from asyncio import Future
from collections.abc import Awaitable, Callable, Mapping
from datetime import date
from typing import Any, TypeVar

from msgspec import Struct

from builderhelp.access.reach import Standing
from builderhelp.api.errors import NotFound, ToolError
from builderhelp.api.handles import Caller, Context, Question, Roots, Sample
from builderhelp.api.ids import MAX_ID_LENGTH
from builderhelp.api.results import ParcelMatches, Section
from builderhelp.api.tables import Database
from builderhelp.engine.audit_buffer import AuditBuffer
from builderhelp.engine.calls import input_requests
from builderhelp.engine.calls.handles import BoundCustomer, BoundParcel
from builderhelp.engine.catalog.admission import Admission
from builderhelp.engine.catalog.source import Feed, Fetched
from builderhelp.engine.contamination import ContaminationGuard
from builderhelp.engine.records import Change, Records, parcel_change
from builderhelp.engine.refusals import BadRequest, CapabilityMissing, InputRequired
from builderhelp.engine.rows.parcel_ids import no_such_parcel, resolve_parcel
from builderhelp.engine.sealing import BrokenSeal, Sealer
from builderhelp.engine.search.finding import find_parcels

T = TypeVar("T")

ANSWER_SECONDS = 900


class Services(Struct, frozen=True):
    """What outlasts a snapshot."""

    records: Records
    sealer: Sealer
    audit_buffer: AuditBuffer
    clock: Callable[[], float]
    guard: ContaminationGuard


class Peer(Struct, gc=False):
    """What the client brought to this call besides its arguments."""

    capabilities: input_requests.Capabilities = {}
    report_progress: Callable[[float, float | None, str | None], Awaitable[None]] | None = None
    responses: Mapping[str, Any] = {}
    state: str | None = None
    request: Callable[[], str] = str  # identifies the request, so that its state suits no other


class Call(Context):
    __slots__ = (
        "_answers",
        "admission",
        "customers",
        "fetching",
        "fresh_until",
        "is_open",
        "loaded",
        "now",
        "parcels",
        "peer",
        "services",
    )

    def __init__(
        self, services: Services, admission: Admission, now: float, peer: Peer | None = None
    ) -> None:
        self.services = services
        self.admission = admission
        self.now = now
        self.peer = peer
        self.fresh_until = admission.valid_until
        self.parcels: list[str] = []  # those asked for, for the audit trail
        self.customers: list[str] = []
        self.fetching: dict[tuple[Feed, str], Future[Fetched]] | None = None  # begun to place an id
        self.is_open = True
        self.loaded: list[dict[str, Section]] = []
        self._answers: dict[str, Any] = {}

    def check_open(self) -> None:
        if not self.is_open:
            raise RuntimeError("A handle was kept after its call. It belongs to one caller: take a new one.")

    @property
    def caller(self) -> Caller:
        return self.admission.caller

    @property
    def today(self) -> date:
        return self.admission.today

    @property
    def database(self) -> Database:
        return self.services.records.database

    def open_parcel(self, parcel_id: str) -> BoundParcel:
        """The handle for an id that is already in its stored spelling."""
        self.check_open()
        self.parcels.append(parcel_id)
        standing = self.admission.reach.standing(parcel_id)
        if standing is None:
            raise no_such_parcel(parcel_id)
        return BoundParcel(self, parcel_id, standing)

    async def parcel(self, parcel_id: str) -> BoundParcel:
        if parcel_id not in self.admission.reach.parcels:
            try:
                parcel_id = await resolve_parcel(self, parcel_id)
            except ToolError:
                self.parcels.append(parcel_id[:MAX_ID_LENGTH])
                raise
        return self.open_parcel(parcel_id)

    async def customer(self, customer_id: str) -> BoundCustomer:
        self.check_open()
        key = customer_id.strip()[:MAX_ID_LENGTH]
        self.customers.append(key)
        if key.isprintable() and self.admission.reach.has_customer(key):
            name = await self.services.records.customer_name(key)
            if name is not None:
                return BoundCustomer(self, key, Standing(True, frozenset({key})), name)
        raise NotFound(
            f'No customer "{key}" was found. find_parcels gives the customer ids that you can see.'
        )

    def reaches(self, parcel_id: str | None, customer_id: str | None) -> bool:
        return self.admission.reach.has_record(parcel_id, customer_id)

    def note_access(self, parcel_id: str | None, customer_id: str | None) -> None:
        if parcel_id is not None:
            self.parcels.append(parcel_id)
        if customer_id is not None:
            self.customers.append(customer_id)

    async def find_parcels(self, query: str | None = None, cursor: str | None = None) -> ParcelMatches:
        self.check_open()
        return await find_parcels(self, query, cursor)

    def _binding(self, *purpose: str) -> tuple[str, ...]:
        caller = self.caller
        return (
            *purpose,
            caller.subject,
            caller.client_id,
            caller.role,
            *sorted(self.admission.identity.customers),
        )

    def cursor(self, purpose: str, position: object) -> str:
        return self.services.sealer.seal(position, *self._binding("cursor", purpose))

    def position(self, purpose: str, cursor: str, kind: type[T]) -> T:
        try:
            return self.services.sealer.open(cursor, kind, *self._binding("cursor", purpose))
        except BrokenSeal:
            raise ToolError(
                "That cursor is not one that this call gave you. "
                "Pass next_cursor unchanged with the same arguments, or start again without a cursor."
            ) from None

    async def progress(self, done: float, total: float | None = None, message: str | None = None) -> None:
        if self.is_open and self.peer is not None and self.peer.report_progress is not None:
            await self.peer.report_progress(done, total, message)

    def can_ask(self, question: Question) -> bool:
        return not input_requests.missing_capability(question, self.peer.capabilities if self.peer else {})

    def recall_answers(self) -> None:
        """Takes in this round's answers, and those of earlier rounds from the sealed state."""
        peer = self.peer
        if peer is None:
            return
        self._answers = dict(peer.responses)
        if peer.state is not None:
            binding = self._binding("answers", peer.request())
            try:
                expires_at, earlier = self.services.sealer.open(
                    peer.state, tuple[float, dict[str, Any]], *binding
                )
            except BrokenSeal:
                raise BadRequest(
                    "requestState was altered, or is another call's. Call again without it."
                ) from None
            if self.now > expires_at:
                raise BadRequest("requestState has expired. Call again without it.")
            self._answers.update(earlier)

    async def ask(self, **questions: Question) -> dict[str, Any]:
        self.check_open()
        peer = self.peer or Peer()
        self.fresh_until = 0
        required: dict[str, Any] = {}
        unanswered = {name: question for name, question in questions.items() if name not in self._answers}
        for question in unanswered.values():
            required |= input_requests.missing_capability(question, peer.capabilities)
        if required:
            raise CapabilityMissing(required)
        if not unanswered:
            return {
                name: input_requests.read_answer(name, questions[name], self._answers[name])
                for name in questions
            }

        for question in unanswered.values():
            if isinstance(question, Sample | Roots):
                feature = "sampling" if isinstance(question, Sample) else "roots"
                self.services.audit_buffer.count("deprecated", feature, self.caller.client_id)
        state = (self.now + ANSWER_SECONDS, self._answers)
        raise InputRequired(
            {name: input_requests.request_for(question) for name, question in unanswered.items()},
            self.services.sealer.seal(state, *self._binding("answers", peer.request())),
        )

    async def announce_parcel(self, parcel_id: str, section: str, customer_id: str | None = None) -> None:
        await self.services.records.announce(parcel_change(parcel_id, section, customer_id))

    async def announce_resource(self, uri: str) -> None:
        await self.services.records.announce(Change("resource", uri))

    async def announce_catalog(self) -> None:
        await self.services.records.announce(Change("catalog"))
