"""A live source as the engine sees it: cached, merged, capped, on a deadline, and honest about its age."""

import asyncio
from collections.abc import Mapping, Sequence

import structlog
from msgspec import Struct

from builderhelp.api.calling import SourceDown
from builderhelp.api.errors import Unavailable
from builderhelp.engine.feeds.answers import Answer, Answers, Question, Shares
from builderhelp.engine.feeds.attempts import by_deadline, forget_outcome
from builderhelp.engine.feeds.back_end import BackEnd
from builderhelp.engine.feeds.breaker import Breaker
from builderhelp.engine.feeds.surroundings import Surroundings
from builderhelp.engine.sources import Block, Fetched, Stored
from builderhelp.engine.wording import age

log = structlog.get_logger()

MAX_WAITING = 1000  # different ids in flight or queued, for one source

_BUSY = "The source has too many requests waiting. Try again shortly."


class Manners(Struct, frozen=True, kw_only=True):
    """Times are in seconds."""

    fresh_for: float
    serve_stale_for: float = 0.0
    concurrency: int = 8


class Outcome(Struct, frozen=True):
    at: float
    fault: SourceDown | None


class Line:
    """The line to one back end, shared by all who ask."""

    def __init__(self, name: str, back_end: BackEnd, manners: Manners, surroundings: Surroundings) -> None:
        self.name = name
        self.back_end = back_end
        self.manners = manners
        self.surroundings = surroundings
        self.answers = Answers()
        self.last: Outcome | None = None
        self._breaker = Breaker()
        self._slots = asyncio.Semaphore(manners.concurrency)
        self._flights: dict[Question, asyncio.Task[Answer]] = {}

    async def ask(self, question: Question) -> Answer:
        flight = self._flights.get(question)
        if flight is None:
            if len(self._flights) >= MAX_WAITING:
                self._count("failed")
                raise Unavailable(_BUSY)
            if not self._breaker.admits(self.surroundings.clock()):
                self._count("failed")
                raise Unavailable(SourceDown.reason)
            flight = self._flights[question] = asyncio.create_task(self._fly(question))
            flight.add_done_callback(forget_outcome)
        # The request belongs to no one waiter, and goes on when one of them leaves.
        return await asyncio.shield(flight)

    async def _fly(self, question: Question) -> Answer:
        clock = self.surroundings.clock
        asked_at = clock()

        async def read() -> Shares:
            async with self._slots:
                return await self.back_end.read(*question)

        try:
            answer = Answer(await by_deadline(self.back_end.timeout, read), asked_at)
        except SourceDown as fault:
            self.last = Outcome(clock(), fault)
            self._breaker.failed(fault, clock())
            if not fault.passing:
                self.back_end.doubt_description()
            self._count("failed")
            log.warning("source failed", source=self.name, detail=fault.detail)
            raise Unavailable(str(fault)) from None
        finally:
            del self._flights[question]
        self.last = Outcome(clock(), None)
        self._breaker.succeeded()
        self._count("ok")
        if self.manners.fresh_for or self.manners.serve_stale_for:
            self.answers.put(question, answer)
        return answer

    def _count(self, outcome: str) -> None:
        self.surroundings.trail.count("source", f"{self.name}|{outcome}")

    async def close(self) -> None:
        flights = list(self._flights.values())
        for flight in flights:
            flight.cancel()
        await asyncio.gather(*flights, return_exceptions=True)
        await self.back_end.close()


class LiveFeed(Struct, frozen=True, eq=False):
    """A source's origin. `share` picks one owner's rows, and `copies` are what `source sync` stored."""

    line: Line
    share: str | None = None
    copies: tuple[Stored, ...] = ()  # one for each jurisdiction
    jurisdiction: str | None = None  # the only one whose ids the back end holds
    filed_ids: Mapping[str, tuple[str, ...]] = {}  # where they are not just the id itself

    async def fetch(self, key: str) -> Fetched:
        line = self.line
        fresh_for = line.manners.fresh_for
        ids = self.filed_ids.get(key, (key,))
        if self.jurisdiction is not None:
            ids = tuple(one for one in ids if one.partition(":")[0] == self.jurisdiction)
        answer = line.answers.get((key, ids))
        if answer is None or not 0 <= line.surroundings.clock() - answer.as_of < fresh_for:
            try:
                if not any(map(line.back_end.wanted.keys.asked, ids)):
                    answer = Answer({}, line.surroundings.clock())
                else:
                    answer = await line.ask((key, ids))
            except Unavailable as outage:
                if fallback := await self._fallback(key, answer, str(outage)):
                    return fallback
                raise
        return Fetched(answer.shares.get(self.share, ()), answer.as_of, answer.as_of + fresh_for)

    async def _fallback(self, key: str, last: Answer | None, outage: str) -> Fetched | None:
        """The newer of the last answer and the copy. Never an empty one: an outage is not "no records"."""
        surroundings, manners = self.line.surroundings, self.line.manners
        now = surroundings.clock()
        blocks: Sequence[Block] = ()
        copied_at = min((copy.imported_at for copy in self.copies), default=0.0)
        if last is not None and copied_at < last.as_of:
            as_of = last.as_of
            if now - as_of < manners.fresh_for + manners.serve_stale_for:
                blocks = last.shares.get(self.share, ())
        if not blocks and self.copies:
            as_of = copied_at
            stored = await surroundings.records.blocks(tuple(copy.generation for copy in self.copies), key)
            blocks = [(customer, body) for _, customer, body in stored]
        if not blocks:
            return None
        marked = f"The source is unavailable. These rows are {age(now - as_of)} old."
        return Fetched(blocks, as_of, 0, marked, outage)
